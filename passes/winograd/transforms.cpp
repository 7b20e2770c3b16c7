#include "passes/winograd/transforms.h"

#include <algorithm>

#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "machine/target_machine.h"

namespace primfuse::winograd {
namespace {

Tensor stacked(Tensors pieces, int axis) {
  for (Tensor& piece : pieces) piece = unsqueeze(piece, {axis});
  return prim::concat(pieces, axis);
}

/// Drops the axes, which ascend, at these coordinates.
Tensor element_of(Tensor tiles, const std::vector<std::pair<int, int>>& coordinates) {
  Slice one{Shape(tiles.rank()), Ints(tiles.rank(), 1), tiles.shape()};
  Shape shape = one.shape;
  for (int dropped = 0; const auto& [axis, coordinate] : coordinates) {
    one.starts[axis] = coordinate;
    one.shape[axis] = 1;
    shape.erase(shape.begin() + axis - dropped++);
  }
  const Tensor value = prim::reshape(prim::append(one, {tiles}), shape);
  return byte_size(value.dtype()) == 1 ? prim::cast(value, DType::i16) : widened(value);
}

Tensors transformed(const Transform& transform, const Dim& count, const std::function<Tensor(int)>& at) {
  Tensors line;
  for (int i = 0; i < count.constant(); ++i) line.push_back(at(i));
  return transform(line);
}

/// Applies the transform along the axis `from`, and stacks the results along a new axis `to`.
Tensor transform_axis(Tensor tiles, int from, const Transform& transform, int to) {
  const auto at = [&](int i) { return element_of(tiles, {{from, i}}); };
  return tiles.dim(from) == 1 ? unsqueeze(at(0), {to})
                              : stacked(transformed(transform, tiles.dim(from), at), to);
}

Tensor windows(Tensor image, int axis, const Dim& results, Tile tile) {
  if (tile.points() == 1) return unsqueeze(image, {axis + 1});
  return prim::window(image, axis, ceil_div(results, tile.results), tile.points(), tile.results, 1);
}

}  // namespace

Tensors transform_inputs(const Tensors& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Tensors transform_products(const Tensors& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

Tensor transform_tiles(Tensor tiles, std::array<int, 2> from, const Transform& transform,
                       std::array<int, 2> to) {
  const Dim size = tiles.dim(from[0]);
  std::vector<Tensors> columns;
  for (int j = 0; j < size.constant(); ++j)
    columns.push_back(
        transformed(transform, size, [&](int i) { return element_of(tiles, {{from[0], i}, {from[1], j}}); }));
  Tensors rows;
  for (size_t i = 0; i < columns[0].size(); ++i)
    rows.push_back(stacked(transformed(transform, size, [&](int j) { return columns[j][i]; }), to[1] - 1));
  return stacked(rows, to[0]);
}

Tensor patches(Tensor image, const Dim& height, const Dim& width, const Tiles& tiles) {
  return windows(windows(image, 2, width, tiles[1]), 1, height, tiles[0]);
}

Tensor untiled(Tensor tiles, const Dim& height, const Dim& width) {
  const Shape shape = tiles.shape();
  const Tensor whole = prim::reshape(tiles, {shape[0], shape[1] * shape[2], shape[3] * shape[4], shape[5]});
  return prim::slice(whole, Shape(4), Ints(4, 1), {shape[0], height, width, shape[5]});
}

bool repays_transforming(const Dim& positions, int64_t tile) {
  constexpr int64_t least_tiles = 36;
  return !provably_at_most(positions, least_tiles * tile * tile - 1);
}

Array in_packed_order(const Array& weights) {
  const int64_t inputs = weights.shape()[2];
  const int64_t outputs = weights.shape()[3];
  const int bytes = byte_size(weights.dtype());
  const int run = bytes == 1 ? 2 : 1;
  const int64_t width = cache_line_panels.panel_columns;
  // The filters are written side by side. A power of two apart, they would all share one set of the cache.
  constexpr int64_t stagger = 96;
  const int64_t length = inputs * ((outputs + width - 1) / width * width) + stagger;
  Array packed(weights.dtype(), {weights.shape()[0], weights.shape()[1], length});
  for (int64_t row = 0; row < weights.size() / outputs; ++row) {
    const int64_t k = row % inputs;
    for (int64_t n = 0; n < outputs; ++n) {
      const int64_t place =
          row / inputs * length + n / width * inputs * width + (k / run * width + n % width) * run + k % run;
      std::ranges::copy(weights.bytes().subspan((row * outputs + n) * bytes, bytes),
                        packed.bytes().begin() + place * bytes);
    }
  }
  return packed;
}

Tensor with_room_for_tiles(Tensor filters, const Dim& outputs) {
  const auto [width, multiple] = cache_line_panels;
  if (ceil_div(outputs, multiple) * multiple == ceil_div(outputs, width) * width) return filters;
  return prim::pad(filters, Shape(3), {1, 0, 0}, Scalar::integer(0, filters.dtype()));
}

Tensor packed_products(Tensor inputs, Tensor filters, const Dim& outputs) {
  const Shape places = subshape(inputs.shape(), 0, 2);
  const Tensor used =
      prim::slice(filters, Shape(3), Ints(3, 1), concatenated(places, {inputs.dim(-1) * outputs}));
  const auto accumulator = is_real(inputs.dtype()) ? std::nullopt : std::optional(DType::i32);
  return prim::append(Dot{2, 1, accumulator, /*is_packed=*/true},
                      {inputs, prim::reshape(used, concatenated(places, {inputs.dim(-1), outputs}))});
}

bool repays_tiles_of_4(const Dim& pairs, const Dim& positions) {
  // With more, the filters come from memory, and cost more than they save.
  constexpr int64_t most_pairs = int64_t{128} * 128;
  return provably_at_most(pairs, most_pairs) && repays_transforming(positions, 4);
}

Tensor filters_by_axes(Tensor weights, const Transforms& transforms) {
  return transform_axis(transform_axis(weights, 0, transforms[0].filters, 0), 1, transforms[1].filters, 1);
}

Tensor convolve_by_axes(Tensor image, Tensor filters, const Dim& outputs, const Transforms& transforms,
                        const Dim& height, const Dim& width) {
  const auto& [down, across] = transforms;
  const Tensor bands = transform_axis(windows(image, 1, height, down.tile), 2, down.inputs, 0);
  const Tensor inputs = transform_axis(windows(bands, 3, width, across.tile), 4, across.inputs, 1);
  const Tensor halfway = transform_axis(packed_products(inputs, filters, outputs), 0, down.products, 3);
  return untiled(transform_axis(halfway, 0, across.products, 4), height, width);
}

}  // namespace primfuse::winograd
