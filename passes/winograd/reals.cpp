#include "passes/winograd/reals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "decomp/elementwise.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "machine/target_machine.h"
#include "passes/winograd/interpolation.h"

namespace primfuse::winograd {
namespace {

/// Bounds of Filters::growth. All ordinary weights get the least, so that their layers share kernels.
constexpr double least_growth = 0x1p24;
constexpr double most_growth = 0x1p100;
constexpr int square_taps = 9;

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

Transforms transforms_for(const Tiles& tiles) { return {interpolating(tiles[0]), interpolating(tiles[1])}; }

/// One for each result.
Tensor plain_patches(Tensor image, const Filters& filters, const Dim& height, const Dim& width) {
  return patches(image, height, width, {Tile{1, filters.tiles[0].taps}, Tile{1, filters.tiles[1].taps}});
}

/// From patches of 4 x 4 that lie 2 apart.
Tensor convolve_tiles(Tensor patches, const Filters& filters, Tensor transformed, const Dim& height,
                      const Dim& width) {
  const Tensor inputs = transform_tiles(patches, {2, 4}, transform_inputs, {0, 1});
  const Tensor products = filters.are_transformed() ? prim::dot(inputs, transformed, 2, 1)
                                                    : packed_products(inputs, transformed, filters.outputs);
  return untiled(transform_tiles(products, {0, 1}, transform_products, {2, 4}), height, width);
}

/// The elements that are finite, or else those that are not, with zeros for the others.
Tensor finite_part(Tensor x, bool finite) {
  const Tensor zeros = full_like(x, 0);
  const Tensor is_finite = prim::elementwise(ScalarOp::equal, {x * zeros, zeros});
  return prim::elementwise(ScalarOp::where, {is_finite, finite ? x : zeros, finite ? zeros : x});
}

/// Convolves plain patches with the weights, or with their signs. Those are unpacked term by term, to take
/// no memory. Weights are read in their panels, since folding would store a transposed copy.
Tensor convolve_plainly(Tensor patches, const Filters& filters) {
  Graph& graph = patches.graph();
  const bool has_weights = !filters.are_transformed();
  const Dim width = has_weights ? cache_line_panels.panel_columns : filters.outputs;
  const Dim panels = ceil_div(filters.outputs, width), inputs = patches.dim(5);
  const Shape taps_at = subshape(patches.shape(), 0, 5);
  const auto for_terms = [&](Tensor x, const Shape& shape) {
    return prim::expand(prim::reshape(x, shape), concatenated(taps_at, {panels, inputs, width}));
  };
  const auto weights = [&] {
    const Tensor used = slice(prim::constant(graph, filters.stored), {2}, {0}, {panels * inputs * width});
    return widened(for_terms(used, {1, 1, taps_at[2], 1, taps_at[4], panels, inputs, width}));
  };
  const auto signs = [&] {
    const Tensor all = for_terms(prim::constant(graph, filters.signs), {1, 1, 1, 1, 1, 1, inputs, width});
    Array powers(DType::i32, {square_taps});
    for (int tap = 0, power = 1; tap < square_taps; ++tap, power *= 3)
      powers.set(tap, Scalar::integer(power, DType::i32));
    const Tensor shifted =
        prim::cast(all, DType::i32) * for_terms(prim::constant(graph, powers), {1, 1, 3, 1, 3, 1, 1, 1});
    return prim::cast(bitwise_right_shift(bitwise_and(shifted, UINT16_MAX) * 3, 16), DType::f32) - 1;
  };
  const Tensor factors = has_weights ? weights() : signs();
  const Tensor products = for_terms(patches, concatenated(taps_at, {1, inputs, 1})) * factors;
  const Tensor sums = prim::reshape(prim::reduce(ScalarOp::add, products, {2, 4, 6}),
                                    {taps_at[0], taps_at[1], taps_at[3], panels * width});
  return slice(sums, {3}, {0}, {filters.outputs});
}

/// Whether each magnitude is so small that no transform overflows.
Tensor stays_in_range(Tensor magnitudes, const Filters& filters) {
  const Tensor growth = prim::constant(magnitudes.graph(), filters.growth);
  const Tensor bound =
      spread(full_like(growth, std::numeric_limits<float>::max()) / growth, magnitudes.shape());
  return less_equal(magnitudes, bound);
}

Tensor is_moderate_along(Tensor x, const Filters& filters, const Ints& axes) {
  return all(stays_in_range(abs(x), filters), axes, keep_dims);
}

/// With over two results along an axis, a tile mixes each one with inputs beyond its taps. Those cancel, but
/// their rounding stays. So the magnitudes under one result's taps must not dwarf those of another, unless
/// those are all zeros, as in padding.
Tensor has_even_tiles(Tensor image, const Filters& filters, const Dim& height, const Dim& width) {
  constexpr double most_contrast = 1024;
  const auto [down, across] = filters.tiles;
  const Dim rows = ceil_div(height, down.results), columns = ceil_div(width, across.results);
  const Tensor pixels = sum(abs(image), {3}, keep_dims);
  const Tensor taps = plain_patches(pixels, filters, rows * down.results, columns * across.results);
  const Tensor sums =
      prim::reshape(sum(taps, {2, 4}), {image.dim(0), rows, down.results, columns, across.results});
  const Tensor least = min(where(equal(sums, 0), HUGE_VAL, sums), {2, 4}), most = max(sums, {2, 4});
  return all(logical_and(less_equal(most, least * most_contrast), stays_in_range(most, filters)));
}

/// A fraction of 2^16 whose digits in base 3 are the signs plus 1. It is rounded up, so that multiplying by 3
/// brings out each digit in turn.
uint16_t signs_of(const std::array<float, square_taps>& weights) {
  int digits = 0, whole = 1;
  for (const float weight : weights) {
    digits = 3 * digits + (weight < 0 ? 0 : weight == 0 ? 1 : 2);
    whole *= 3;
  }
  return static_cast<uint16_t>((digits * (UINT16_MAX + 1) + whole - 1) / whole);
}

/// Nothing if a weight is not finite, or nearly too large.
std::optional<Array> growth_for(const Array& weights) {
  // A bound on what the transforms of the weights, the inputs and the products add up, for any tile.
  constexpr double most_terms = 4096;
  const Array wide = weights.cast(DType::f32);
  double growth = least_growth;
  for (const float weight : std::span(reinterpret_cast<const float*>(wide.bytes().data()), wide.size())) {
    const double needed = std::abs(weight) * most_terms * static_cast<double>(weights.shape()[2]);
    if (!(needed < most_growth)) return std::nullopt;
    while (growth < needed) growth *= 2;
  }
  Array result(DType::f32, {});
  result.set(0, Scalar::real(growth));
  return result;
}

}  // namespace

std::optional<Filters> filters_of(const Array& weights, const Tiles& tiles) {
  const std::optional<Array> growth = growth_for(weights);
  if (!growth) return std::nullopt;
  if (is_half(weights.dtype()) || tiles != square_tiles(2))
    return Filters{tiles, in_packed_order(weights), Array(DType::u16, {0}), *growth, weights.shape()[3]};
  const int64_t inputs = weights.shape()[2];
  const int64_t outputs = weights.shape()[3];
  const int64_t pairs = inputs * outputs;
  Filters filters{tiles, Array(DType::f32, {4, 4, inputs, outputs}), Array(DType::u16, {inputs, outputs}),
                  *growth, outputs};
  const auto* from = reinterpret_cast<const float*>(weights.bytes().data());
  auto* to = reinterpret_cast<float*>(filters.stored.bytes().data());
  for (int64_t pair = 0; pair < pairs; ++pair) {
    std::array<float, square_taps> g{};
    for (unsigned tap = 0; tap < square_taps; ++tap) g[tap] = from[tap * pairs + pair];
    reinterpret_cast<uint16_t*>(filters.signs.bytes().data())[pair] = signs_of(g);
    const std::array columns = {transform_taps<double>(g[0], g[3], g[6]),
                                transform_taps<double>(g[1], g[4], g[7]),
                                transform_taps<double>(g[2], g[5], g[8])};
    for (int64_t i = 0; i < 4; ++i) {
      const auto row = transform_taps(columns[0][i], columns[1][i], columns[2][i]);
      for (int64_t j = 0; j < 4; ++j) to[(i * 4 + j) * pairs + pair] = static_cast<float>(row[j]);
    }
  }
  return filters;
}

Tensor transformed_filters(Graph& graph, const Filters& filters) {
  const Tensor stored = prim::constant(graph, filters.stored);
  const auto transform = [](const Tensors& g) {
    const std::array line = transform_taps(g[0], g[1], g[2]);
    return Tensors(line.begin(), line.end());
  };
  if (filters.are_transformed()) return stored;
  return with_room_for_tiles(filters.tiles == square_tiles(2)
                                 ? transform_tiles(stored, {0, 1}, transform, {0, 1})
                                 : filters_by_axes(stored, transforms_for(filters.tiles)),
                             filters.outputs);
}

Tensor is_moderate(Tensor image, const Filters& filters, const Dim& height, const Dim& width) {
  const bool mixes = std::ranges::any_of(filters.tiles, [](Tile tile) { return tile.results > 2; });
  return mixes ? has_even_tiles(image, filters, height, width)
               : is_moderate_along(image, filters, {0, 1, 2, 3});
}

Tensor convolve_moderate(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                         const Dim& width) {
  if (filters.tiles != square_tiles(2))
    return convolve_by_axes(image, transformed, filters.outputs, transforms_for(filters.tiles), height,
                            width);
  return convolve_tiles(patches(image, height, width, filters.tiles), filters, transformed, height, width);
}

// With only transformed weights, the finite elements of each image are scaled to moderate ones. For the
// others, only the signs of the weights matter.
Tensor convolve_any(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                    const Dim& width) {
  if (!filters.are_transformed())
    return convolve_plainly(plain_patches(image, filters, height, width), filters);
  const Tensor stays = is_moderate_along(finite_part(image, true), filters, {1, 2, 3});
  const Tensor growth = spread(prim::constant(image.graph(), filters.growth), stays.shape());
  const Tensor scale = prim::elementwise(ScalarOp::where, {stays, full_like(growth, 1), growth});
  const Tensor finite = finite_part(patches(image, height, width, filters.tiles), true);
  const Tensor scaled =
      convolve_tiles(finite / spread(scale, finite.shape()), filters, transformed, height, width);
  return scaled * spread(scale, scaled.shape()) +
         convolve_plainly(finite_part(plain_patches(image, filters, height, width), false), filters);
}

}  // namespace primfuse::winograd
