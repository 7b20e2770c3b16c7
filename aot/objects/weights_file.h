#pragma once

#include "aot/named_file.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// Two plans with the same hash can use each other's weights.
std::string weights_layout(const Plan& plan);
/// NAME.weights, as runtime/instance.h describes it.
NamedFile weights_file(const std::string& library, const Plan& plan);

}  // namespace primfuse
