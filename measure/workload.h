#pragma once

#include <map>
#include <string>
#include <vector>

#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// A plan with the data to time it on.
struct Workload {
  Plan plan;
  DimValues dims;
  std::vector<Array> inputs;
};

/// `given` has an entry for each input, which may be empty. The dims come from the given inputs' shapes, and
/// then from the hints. The other inputs are seeded random numbers: reals in (0, 1], and otherwise 0 or 1.
Workload make_workload(Plan plan, const std::vector<std::optional<Array>>& given, const DimValues& hints);

/// Whether the outputs of two schedules differ by no more than regrouped sums explain.
bool results_agree(const std::vector<Array>& actual, const std::vector<Array>& expected);

}  // namespace primfuse
