#pragma once

#include <array>

#include "ir/graph.h"

// What Winograd's convolutions of reals and of bytes share.

namespace primfuse::winograd {

/// Maps the few elements of a tile along one axis to some others. Bytes come to it as i16, and halves as f32.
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

// Narrow weights are transformed in each call, since storing the result would take several times their room.
// A transform treats each pair of channels alike, so weights in packed order give filters that are packed.

/// Whether so many results, in tiles with this side, save more products than that costs.
bool repays_transforming(const Dim& positions, int64_t tile);

/// Makes each matrix of [3, 3, inputs, outputs] a vector, in the order that its filters will be packed in.
/// Those of bytes are pairs of i16, and those of halves are f32.
Array in_packed_order(const Array& weights);

/// A dot's last tile may read beyond a matrix, into the next ones. This adds a row of matrices after the
/// last.
Tensor with_room_for_tiles(Tensor filters, const Dim& outputs);

/// The dot of transformed inputs with such filters.
Tensor packed_products(Tensor inputs, Tensor filters, const Dim& outputs);

// Tiles of 4 x 4 always transform their weights in each call. One map cannot hold 36 results in registers, so
// each of their transforms takes two.

/// Whether they are quicker than tiles of 2 x 2, for so many pairs of channels and so many results.
bool repays_tiles_of_4(const Dim& pairs, const Dim& positions);

/// From weights in packed order.
Tensor filters_for_4(Tensor weights, Transform transform);

struct TransformsFor4 {
  Transform inputs, products;
};
Tensor convolve_by_4(Tensor image, Tensor filters, const Dim& outputs, TransformsFor4 transforms,
                     const Dim& height, const Dim& width);

}  // namespace primfuse::winograd
