#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/kernel.h"

// A row kernel passes over a row once for each reduction, and once more for what it stores.

namespace primfuse {

/// The reductions, and the other steps that are constant along a row and are used within it. Only those
/// that the stores need.
std::vector<StepId> row_statistics(const Kernel& kernel);

/// The steps that several passes need and that cost more to compute again than to keep: the exponentials
/// of a softmax, or a load that is not contiguous along the vectors.
std::vector<StepId> steps_worth_caching(const Kernel& kernel, std::optional<int> vector_axis);

}  // namespace primfuse
