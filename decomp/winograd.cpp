#include "decomp/winograd.h"

#include <array>

#include "decomp/elementwise.h"

#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

constexpr int64_t least_channels = 32;
/// With fewer outputs than this, reading the weights takes the time, and they grow by 16 / 9.
constexpr int64_t least_positions = 25;

// The three transforms in one dimension. In two, each goes along the columns and then along the rows.

std::array<double, 4> transform_taps(double a, double b, double c) {
  return {a, (a + b + c) / 2, (a - b + c) / 2, c};
}
Tensors transform_inputs(const Tensors& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Tensors transform_products(const Tensors& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

/// From [outputs, inputs, 3, 3] to [4, 4, inputs, outputs].
Array transformed(const Array& weights) {
  const int64_t outputs = weights.shape()[0];
  const int64_t inputs = weights.shape()[1];
  Array result(DType::f32, {4, 4, inputs, outputs});
  const auto* from = reinterpret_cast<const float*>(weights.bytes().data());
  auto* to = reinterpret_cast<float*>(result.bytes().data());
  for (int64_t pair = 0; pair < inputs * outputs; ++pair) {
    const float* g = from + (pair % outputs * inputs + pair / outputs) * 9;
    const std::array columns = {transform_taps(g[0], g[3], g[6]), transform_taps(g[1], g[4], g[7]),
                                transform_taps(g[2], g[5], g[8])};
    for (int64_t i = 0; i < 4; ++i) {
      const auto row = transform_taps(columns[0][i], columns[1][i], columns[2][i]);
      for (int64_t j = 0; j < 4; ++j) to[(i * 4 + j) * inputs * outputs + pair] = static_cast<float>(row[j]);
    }
  }
  return result;
}

/// Applies `transform` along both axes of the 4 x 4 tensors `element(i, j)`, and stacks the results along the
/// given axes. Each is spelled out, so that one map computes all from the same loads.
template <typename Element>
Tensor transform_tile(Element element, Tensors (*transform)(const Tensors&), int row_axis, int column_axis) {
  std::vector<Tensors> columns;
  for (int j = 0; j < 4; ++j)
    columns.push_back(transform({element(0, j), element(1, j), element(2, j), element(3, j)}));
  Tensors rows;
  for (size_t i = 0; i < columns[0].size(); ++i)
    rows.push_back(
        stack(transform({columns[0][i], columns[1][i], columns[2][i], columns[3][i]}), column_axis - 1));
  return stack(rows, row_axis);
}

}  // namespace

std::optional<Tensor> winograd_conv(Tensor x, Tensor weights, const Windows& windows) {
  const auto* constant = weights.producer_as<Constant>();
  const Ints ones = {1, 1};
  if (!constant || weights.dtype() != DType::f32 || windows.size != Ints{3, 3} || windows.stride != ones ||
      windows.dilation != ones ||
      std::min(constant->value.shape()[0], constant->value.shape()[1]) < least_channels) {
    return std::nullopt;
  }
  Padding padding{Shape(4), Shape(4)};
  Shape extents;
  Shape tiles;
  for (int axis = 0; axis < 2; ++axis) {
    const Dim padded = x.dim(1 + axis) + windows.padding.before[axis] + windows.padding.after[axis];
    x.graph().constraints().require_at_most(3, padded, "a window that spans 3 does not fit in {}", padded);
    extents.push_back(padded - 2);
    tiles.push_back(ceil_div(extents[axis], 2));
    padding.before[1 + axis] = windows.padding.before[axis];
    padding.after[1 + axis] = windows.padding.after[axis] + 2 * tiles[axis] - extents[axis];
  }
  if (provably_at_most(x.dim(0) * element_count(extents), least_positions - 1)) return std::nullopt;

  // [batch, tile row, 4, tile column, 4, channels]
  const Tensor patches =
      prim::window(prim::window(pad(x, padding, 0), 2, tiles[1], 4, 2, 1), 1, tiles[0], 4, 2, 1);
  const auto input = [&](int i, int j) {
    return squeeze(slice(patches, {2, 4}, {i, j}, {i + 1, j + 1}), {2, 4});
  };
  const Tensor products = prim::dot(transform_tile(input, transform_inputs, 0, 1),
                                    prim::constant(x.graph(), transformed(constant->value)), 2, 1);
  const auto product = [&](int i, int j) {
    return squeeze(slice(products, {0, 1}, {i, j}, {i + 1, j + 1}), {0, 1});
  };
  const Tensor y = prim::reshape(transform_tile(product, transform_products, 2, 4),
                                 {x.dim(0), 2 * tiles[0], 2 * tiles[1], weights.dim(0)});
  return prim::slice(y, Shape(4), Ints(4, 1), {x.dim(0), extents[0], extents[1], weights.dim(0)});
}

}  // namespace primfuse
