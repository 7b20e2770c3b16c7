#pragma once

#include "ir/graph.h"

// A dense 3 x 3 convolution of bytes by Winograd's method, with exact sums. The transforms are scaled to
// whole numbers that fit i16. Sums may wrap on the way, since the scale is divided out modulo 2^32.

namespace primfuse::winograd {

/// The side of the tiles of results that pays best for i8[3, 3, inputs, outputs]: 2 or 4. Nothing if neither
/// pays, or could be exact. `positions` counts those of the result.
std::optional<int> tile_for_bytes(const Array& weights, const Dim& positions, bool hides_weights);

/// The first `height` by `width` sums, in i32. The image has its channels last, and is padded to whole tiles.
/// The weights are transformed in each call, as that makes them several times as large.
Tensor convolve_bytes(Tensor image, const Array& weights, int tile, const Dim& height, const Dim& width);

}  // namespace primfuse::winograd
