#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Whether x is a view of windows, as a convolution's dot reads them.
bool is_patches(const Tensor& x);

/// The operand of a dot in 8 bits and widened again, for weights of integers. `depth_axis` is the last of
/// its contracted axes, and has the extent `depth`. Patches get a scale for each image, and anything else for
/// each block along that axis.
Tensor in_8_bits(const Tensor& x, int depth_axis, int64_t depth, bool in_short_blocks);

}  // namespace primfuse
