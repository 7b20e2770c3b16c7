#pragma once

#include "ir/graph.h"

// Running totals along one axis, which may be negative. Reals accumulate in f64, so long ones do not drift.

namespace primfuse {

/// `exclusive` leaves each element out of its own total, and `reverse` starts from the end.
Tensor cumsum(Tensor x, int64_t axis, bool exclusive = false, bool reverse = false);
Tensor cumprod(Tensor x, int64_t axis, bool exclusive = false, bool reverse = false);

}  // namespace primfuse
