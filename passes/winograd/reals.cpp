#include "passes/winograd/reals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "machine/target_machine.h"
#include "passes/winograd/transforms.h"

namespace primfuse::winograd {
namespace {

/// Bounds of Filters::growth. All ordinary weights get the least, so that their layers share kernels.
constexpr double least_growth = 0x1p24;
constexpr double most_growth = 0x1p100;
constexpr int taps = 9;

Tensor like(Tensor x, double value) {
  return prim::full(x.graph(), x.shape(), Scalar::real(value).cast(x.dtype()));
}

/// Broadcasts a scalar, or one value for each image of the batch, to the shape.
Tensor spread(Tensor x, const Shape& shape) {
  Shape own(shape.size(), 1);
  own[0] = element_count(x.shape());
  return prim::expand(prim::reshape(x, own), shape);
}

/// In one dimension. In two, it goes along the columns and then along the rows.
template <typename Value>
std::array<Value, 4> transform_taps(Value a, Value b, Value c) {
  return {a, (a + b + c) * 0.5, (a - b + c) * 0.5, c};
}

/// From patches of 4 x 4 that lie 2 apart.
Tensor convolve_tiles(Tensor patches, const Filters& filters, Tensor transformed, const Dim& height,
                      const Dim& width) {
  const Tensor inputs = transform_tiles(patches, {2, 4}, transform_inputs, {0, 1});
  const Tensor products = is_half(filters.stored.dtype())
                              ? packed_products(inputs, transformed, filters.outputs)
                              : prim::dot(inputs, transformed, 2, 1);
  return untiled(transform_tiles(products, {0, 1}, transform_products, {2, 4}), height, width);
}

/// The elements that are finite, or else those that are not, with zeros for the others.
Tensor finite_part(Tensor x, bool finite) {
  const Tensor zeros = like(x, 0);
  const Tensor is_finite = prim::elementwise(ScalarOp::equal, {x * zeros, zeros});
  return prim::elementwise(ScalarOp::where, {is_finite, finite ? x : zeros, finite ? zeros : x});
}

/// Convolves patches of 3 x 3 with the weights, or with their signs. Those are unpacked term by term, to take
/// no memory. Halves are read in their panels, since folding would store a transposed copy.
Tensor convolve_with_signs(Tensor patches, const Filters& filters) {
  Graph& graph = patches.graph();
  const bool has_halves = is_half(filters.stored.dtype());
  const Dim width = has_halves ? cache_line_panels.panel_columns : filters.outputs;
  const Dim panels = ceil_div(filters.outputs, width), inputs = patches.dim(5);
  const Shape taps_at = subshape(patches.shape(), 0, 5);
  const auto for_terms = [&](Tensor x, const Shape& shape) {
    return prim::expand(prim::reshape(x, shape), concatenated(taps_at, {panels, inputs, width}));
  };
  const auto halves = [&] {
    const Tensor used = slice(prim::constant(graph, filters.stored), {2}, {0}, {panels * inputs * width});
    return widened(for_terms(used, {1, 1, 3, 1, 3, panels, inputs, width}));
  };
  const auto signs = [&] {
    const Tensor rows = for_terms(prim::constant(graph, filters.signs), {1, 1, 3, 1, 1, 1, inputs, width});
    const Tensor column = for_terms(prim::cast(prim::iota(graph, 3), DType::u8), {1, 1, 1, 1, 3, 1, 1, 1});
    return prim::cast(bitwise_and(bitwise_right_shift(rows, column + column), 3), DType::f32) - 1;
  };
  const Tensor factors = has_halves ? halves() : signs();
  const Tensor products = for_terms(patches, concatenated(taps_at, {1, inputs, 1})) * factors;
  const Tensor sums = prim::reshape(prim::reduce(ScalarOp::add, products, {2, 4, 6}),
                                    {taps_at[0], taps_at[1], taps_at[3], panels * width});
  return slice(sums, {3}, {0}, {filters.outputs});
}

/// Whether no element along these axes is so large that a transform could overflow.
Tensor is_moderate_along(Tensor x, const Filters& filters, const Axes& axes) {
  const Tensor growth = prim::constant(x.graph(), filters.growth);
  const Tensor bound = spread(like(growth, std::numeric_limits<float>::max()) / growth, x.shape());
  const Tensor is_huge =
      prim::elementwise(ScalarOp::less_than, {bound, prim::elementwise(ScalarOp::abs, {x})});
  const Tensor count = prim::reduce(ScalarOp::add, prim::cast(is_huge, DType::f32), axes);
  return prim::elementwise(ScalarOp::equal, {count, like(count, 0)});
}

}  // namespace

std::optional<Filters> filters_of(const Array& weights) {
  if (is_half(weights.dtype())) {
    const auto wide = filters_of(weights.cast(DType::f32));
    if (!wide) return std::nullopt;
    return Filters{in_packed_order(weights), Array(DType::u8, {0}), wide->growth, wide->outputs};
  }
  const int64_t inputs = weights.shape()[2];
  const int64_t outputs = weights.shape()[3];
  const int64_t pairs = inputs * outputs;
  Filters filters{Array(DType::f32, {4, 4, inputs, outputs}), Array(DType::u8, {3, inputs, outputs}),
                  Array(DType::f32, {}), outputs};
  const auto* from = reinterpret_cast<const float*>(weights.bytes().data());
  auto* to = reinterpret_cast<float*>(filters.stored.bytes().data());
  double growth = least_growth;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    std::array<float, taps> g{};
    for (unsigned tap = 0; tap < taps; ++tap) {
      g[tap] = from[tap * pairs + pair];
      const std::byte sign{static_cast<uint8_t>(g[tap] < 0 ? 0 : g[tap] == 0 ? 1 : 2)};
      filters.signs.bytes()[tap / 3 * pairs + pair] |= sign << tap % 3 * 2;
    }
    const std::array columns = {transform_taps<double>(g[0], g[3], g[6]),
                                transform_taps<double>(g[1], g[4], g[7]),
                                transform_taps<double>(g[2], g[5], g[8])};
    for (int64_t i = 0; i < 4; ++i) {
      const auto row = transform_taps(columns[0][i], columns[1][i], columns[2][i]);
      for (int64_t j = 0; j < 4; ++j) {
        // The transform of the inputs adds up 4 terms, and that of the products 9.
        const double needed = std::abs(row[j]) * static_cast<double>(inputs * 4 * 9);
        if (!(needed < most_growth)) return std::nullopt;
        while (growth < needed) growth *= 2;
        to[(i * 4 + j) * pairs + pair] = static_cast<float>(row[j]);
      }
    }
  }
  filters.growth.set(0, Scalar::real(growth));
  return filters;
}

Tensor transformed_filters(Graph& graph, const Filters& filters, const Dim& inputs) {
  const Tensor stored = prim::constant(graph, filters.stored);
  const auto transform = [](const Tensors& g) {
    const std::array line = transform_taps(g[0], g[1], g[2]);
    return Tensors(line.begin(), line.end());
  };
  return is_half(stored.dtype()) ? with_room_for_tiles(transform_tiles(stored, {0, 1}, transform, {0, 1}),
                                                       inputs, filters.outputs)
                                 : stored;
}

Tensor is_moderate(Tensor image, const Filters& filters) {
  return is_moderate_along(image, filters, {0, 1, 2, 3});
}

Tensor convolve_moderate(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                         const Dim& width) {
  return convolve_tiles(patches(image, ceil_div(height, 2), ceil_div(width, 2), 4, 2), filters, transformed,
                        height, width);
}

// The finite elements of each image are scaled to moderate ones. For the others, only the signs of the
// weights matter.
Tensor convolve_any(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                    const Dim& width) {
  const Tensor stays = is_moderate_along(finite_part(image, true), filters, {1, 2, 3});
  const Tensor growth = spread(prim::constant(image.graph(), filters.growth), stays.shape());
  const Tensor scale = prim::elementwise(ScalarOp::where, {stays, like(growth, 1), growth});
  const Tensor finite = finite_part(patches(image, ceil_div(height, 2), ceil_div(width, 2), 4, 2), true);
  const Tensor scaled =
      convolve_tiles(finite / spread(scale, finite.shape()), filters, transformed, height, width);
  return scaled * spread(scale, scaled.shape()) +
         convolve_with_signs(finite_part(patches(image, height, width, 3, 1), false), filters);
}

}  // namespace primfuse::winograd
