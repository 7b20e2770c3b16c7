#pragma once

#include <tuple>

#include "ir/graph.h"

// Equal elements keep their order. NaN is greater than every number, and -0 equals 0.

namespace primfuse {

/// The `k` greatest or least elements along an axis, best first, and their i64 indices.
std::tuple<Tensor, Tensor> topk(Tensor x, const Dim& k, int64_t axis = -1, bool largest = true);

}  // namespace primfuse
