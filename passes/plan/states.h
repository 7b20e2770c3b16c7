#pragma once

#include "passes/plan/plan.h"

namespace primfuse {

/// Lets each named output share its input's buffer. Unless the plan has done with that input by the time that
/// it starts on the output, the output is made in the workspace and copied last. Comes before the memory
/// plan. Throws UsageError if the names do not make such pairs.
void share_states(Plan& plan, const std::map<std::string, std::string>& names);

}  // namespace primfuse
