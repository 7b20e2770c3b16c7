#pragma once

#include <vector>

#include "passes/plan/plan.h"

namespace primfuse {

/// The hints, with a size for each dim that they lack. That is 128, or else one nearby that the checks allow.
DimValues hint_for_each_dim(const std::vector<Dim>& dims, const std::vector<Constraint>& checks,
                            DimValues hints);
/// The same for a plan, and also for its found dims.
DimValues hint_for_each_dim(const Plan& plan, DimValues hints);

}  // namespace primfuse
