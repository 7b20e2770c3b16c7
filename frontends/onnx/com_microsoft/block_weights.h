#pragma once

#include <optional>

#include "ir/graph.h"

namespace primfuse {

/// The reals [..., rows, columns] of packed codes, whose scales are [..., rows] or [..., rows, blocks].
Tensor dequantized_rows(Tensor packed, int64_t bits, Tensor scales, const std::optional<Tensor>& zero_points);

}  // namespace primfuse
