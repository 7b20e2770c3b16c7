#pragma once

#include <array>
#include <functional>

#include "ir/graph.h"

// What Winograd's convolutions of reals and of bytes share.

namespace primfuse::winograd {

/// Maps the few elements of a tile along one axis to some others. Bytes come to it as i16, and halves as f32.
using Transform = std::function<Tensors(const Tensors&)>;

/// Along one axis: so many neighbouring results of a filter with so many taps.
struct Tile {
  int results, taps;

  /// The count of the inputs that it reads, and of its products.
  int points() const { return results + taps - 1; }
  bool operator==(const Tile&) const = default;
};
/// Along the height and the width.
using Tiles = std::array<Tile, 2>;

/// Those of a 3 x 3 convolution, with this side.
constexpr Tiles square_tiles(int side) { return {Tile{side, 3}, Tile{side, 3}}; }

// Those of F(2, 3).
Tensors transform_inputs(const Tensors& d);
Tensors transform_products(const Tensors& m);

/// Applies the transform along the axes `from`, and stacks the results along new axes `to`. Each result is
/// spelled out, so that one map computes all from the same loads.
Tensor transform_tiles(Tensor tiles, std::array<int, 2> from, const Transform& transform,
                       std::array<int, 2> to);

/// What covers so many results: [batch, row, points, column, points, channels].
Tensor patches(Tensor image, const Dim& height, const Dim& width, const Tiles& tiles);

/// From tiles of that shape to the first `height` by `width` positions of the image that they make up.
Tensor untiled(Tensor tiles, const Dim& height, const Dim& width);

// Narrow weights are transformed in each call, since storing the result would take several times their room.
// A transform treats each pair of channels alike, so weights in packed order give filters that are packed.

/// Whether so many results, in tiles with this side, save more products than that costs.
bool repays_transforming(const Dim& positions, int64_t tile);

/// Makes each matrix of [rows, columns, inputs, outputs] a vector, in the order that its filters will be
/// packed in. Those of bytes are pairs of i16, and those of halves are f32.
Array in_packed_order(const Array& weights);

/// A dot's last tile may read beyond a matrix, into the next ones. This adds a row of matrices after the
/// last.
Tensor with_room_for_tiles(Tensor filters, const Dim& outputs);

/// The dot of transformed inputs with such filters.
Tensor packed_products(Tensor inputs, Tensor filters, const Dim& outputs);

// Larger tiles always transform their weights in each call. One map cannot hold 36 results in registers, so
// each of their transforms takes a map for each axis that has several taps.

/// Whether tiles of 4 x 4 are quicker than tiles of 2 x 2, for so many pairs of channels and so many results.
bool repays_tiles_of_4(const Dim& pairs, const Dim& positions);

struct AxisTransforms {
  Tile tile;
  Transform filters, inputs, products;
};
/// Along the height and the width.
using Transforms = std::array<AxisTransforms, 2>;

/// From weights in packed order.
Tensor filters_by_axes(Tensor weights, const Transforms& transforms);

Tensor convolve_by_axes(Tensor image, Tensor filters, const Dim& outputs, const Transforms& transforms,
                        const Dim& height, const Dim& width);

}  // namespace primfuse::winograd
