#include "passes/winograd/transforms.h"

#include "decomp/elementwise.h"
#include "ir/prim.h"

namespace primfuse::winograd {
namespace {

Tensor stacked(Tensors pieces, int axis) {
  Shape shape = pieces[0].shape();
  shape.insert(shape.begin() + axis, 1);
  for (Tensor& piece : pieces) piece = prim::reshape(piece, shape);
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
  return byte_size(value.dtype()) == 1 ? prim::cast(value, DType::i16) : value;
}

Tensors transformed(Transform transform, const Dim& count, const std::function<Tensor(int)>& at) {
  Tensors line;
  for (int i = 0; i < count.constant(); ++i) line.push_back(at(i));
  return transform(line);
}

}  // namespace

Tensors transform_inputs(const Tensors& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Tensors transform_products(const Tensors& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

Tensor transform_axis(Tensor tiles, int from, Transform transform, int to) {
  return stacked(
      transformed(transform, tiles.dim(from), [&](int i) { return element_of(tiles, {{from, i}}); }), to);
}

Tensor transform_tiles(Tensor tiles, std::array<int, 2> from, Transform transform, std::array<int, 2> to) {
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

Tensor patches(Tensor image, const Dim& rows, const Dim& columns, int size, int stride) {
  return prim::window(prim::window(image, 2, columns, size, stride, 1), 1, rows, size, stride, 1);
}

Tensor untiled(Tensor tiles, const Dim& height, const Dim& width) {
  const Shape shape = tiles.shape();
  const Tensor whole = prim::reshape(tiles, {shape[0], shape[1] * shape[2], shape[3] * shape[4], shape[5]});
  return prim::slice(whole, Shape(4), Ints(4, 1), {shape[0], height, width, shape[5]});
}

}  // namespace primfuse::winograd
