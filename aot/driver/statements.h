#pragma once

#include <string>
#include <string_view>

#include "aot/driver/size_table.h"
#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

struct Statements {
  std::string functions;  ///< Those that `body` names.
  std::string body;
};

/// The plan's body as C, for the driver's function `launch`. It calls a function `stageN` for each found dim.
/// `scratch` is what scratch_needs gives.
Statements statements_text(const Plan& plan, std::string_view library, const CompileOptions& options,
                           const std::vector<Dim>& scratch, SizeTable& size);

/// The position of an output's pf_v2_block.
inline size_t block_of_output(const Plan& plan, size_t output) { return 1 + plan.slots.size() + output; }

/// C statements that return an error unless the checks and the limits hold, one a line.
std::vector<std::string> check_statements(const std::vector<Constraint>& checks,
                                          const std::vector<Dim>& limits, SizeTable& size);

}  // namespace primfuse
