#pragma once

#include "ir/graph.h"

// A scale or a zero point is a few numbers, broadcast to a large shape. Its *compact* form holds each number
// once. That has the same rank, and each of its extents divides the large one. Along an axis of 128, an
// extent of 1 means one number for all, and an extent of 4 one for each block of 32.

namespace primfuse {

/// As small as the views and casts at the top of x show it to be.
Tensor compact(Tensor x);

/// The inverse: repeats each element of the compact form.
Tensor spread_to(Tensor small, const Shape& shape);

/// The compact form of `view`, given that of its operand.
Tensor compact_view(Tensor view, Tensor small);

}  // namespace primfuse
