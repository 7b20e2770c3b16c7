#pragma once

#include <array>

#include "ir/graph.h"

// What Winograd's convolutions of reals and of bytes share.

namespace primfuse::winograd {

/// Maps the few elements of a tile along one axis to some others. Bytes come to it as i16.
using Transform = Tensors (*)(const Tensors&);

// Those of F(2, 3).
Tensors transform_inputs(const Tensors& d);
Tensors transform_products(const Tensors& m);

/// Applies the transform along the axis `from`, and stacks the results along a new axis `to`.
Tensor transform_axis(Tensor tiles, int from, Transform transform, int to);

/// The same along two axes. Each result is spelled out, so that one map computes all from the same loads.
Tensor transform_tiles(Tensor tiles, std::array<int, 2> from, Transform transform, std::array<int, 2> to);

/// [batch, row, size, column, size, channels]
Tensor patches(Tensor image, const Dim& rows, const Dim& columns, int size, int stride);

/// From tiles of that shape to the first `height` by `width` positions of the image that they make up.
Tensor untiled(Tensor tiles, const Dim& height, const Dim& width);

}  // namespace primfuse::winograd
