#include "passes/rewrites/winograd_tiles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ir/prim.h"
#include "machine/target_machine.h"

namespace primfuse::winograd {
namespace {

using enum ScalarOp;

/// Bounds of Filters::growth. All ordinary weights get the least, so that their layers share kernels.
constexpr double least_growth = 0x1p24;
constexpr double most_growth = 0x1p100;
constexpr int taps = 9;

Tensor operator+(Tensor a, Tensor b) { return prim::elementwise(add, {a, b}); }
Tensor operator-(Tensor a, Tensor b) { return prim::elementwise(subtract, {a, b}); }
Tensor like(Tensor x, double value) {
  return prim::full(x.graph(), x.shape(), Scalar::real(value).cast(x.dtype()));
}
Tensor operator*(Tensor a, Tensor b) { return prim::elementwise(multiply, {a, b}); }
Tensor operator/(Tensor a, Tensor b) { return prim::elementwise(divide, {a, b}); }

/// Broadcasts a scalar, or one value for each image of the batch, to the shape.
Tensor spread(Tensor x, const Shape& shape) {
  Shape own(shape.size(), 1);
  own[0] = element_count(x.shape());
  return prim::expand(prim::reshape(x, own), shape);
}

// The three transforms in one dimension. In two, each goes along the columns and then along the rows.

std::array<double, 4> transform_taps(double a, double b, double c) {
  return {a, (a + b + c) / 2, (a - b + c) / 2, c};
}
/// Twice the same, which keeps integers whole.
Tensors transform_codes(const Tensors& g) {
  const Tensor ends = g[0] + g[2];
  return {g[0] + g[0], ends + g[1], ends - g[1], g[2] + g[2]};
}
Tensors transform_inputs(const Tensors& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Tensors transform_products(const Tensors& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

Tensor stack(Tensors pieces, int axis) {
  Shape shape = pieces[0].shape();
  shape.insert(shape.begin() + axis, 1);
  for (Tensor& piece : pieces) piece = prim::reshape(piece, shape);
  return prim::concat(pieces, axis);
}

/// Applies `transform` along two axes of `tiles`, which are equally long, and stacks the results along
/// two new axes. Each is spelled out, so that one map computes all from the same loads. Bytes become i16.
Tensor transform_tiles(Tensor tiles, std::array<int, 2> from, Tensors (*transform)(const Tensors&),
                       std::array<int, 2> to) {
  const auto element = [&](int i, int j) {
    Shape starts(tiles.rank());
    Shape shape = tiles.shape();
    starts[from[0]] = i;
    starts[from[1]] = j;
    shape[from[0]] = shape[from[1]] = 1;
    const Tensor one = prim::slice(tiles, starts, Ints(tiles.rank(), 1), shape);
    shape.erase(shape.begin() + from[1]);
    shape.erase(shape.begin() + from[0]);
    const Tensor value = prim::reshape(one, shape);
    return byte_size(value.dtype()) == 1 ? prim::cast(value, DType::i16) : value;
  };
  const int64_t size = *tiles.dim(from[0]).constant();
  const auto transformed = [&](const auto& at) {
    Tensors line;
    for (int i = 0; i < size; ++i) line.push_back(at(i));
    return transform(line);
  };
  std::vector<Tensors> columns;
  for (int j = 0; j < size; ++j) columns.push_back(transformed([&](int i) { return element(i, j); }));
  Tensors rows;
  for (size_t i = 0; i < columns[0].size(); ++i)
    rows.push_back(stack(transformed([&](int j) { return columns[j][i]; }), to[1] - 1));
  return stack(rows, to[0]);
}

/// [batch, row, size, column, size, channels]
Tensor patches(Tensor image, const Dim& rows, const Dim& columns, int size, int stride) {
  return prim::window(prim::window(image, 2, columns, size, stride, 1), 1, rows, size, stride, 1);
}

/// From patches of 4 x 4 that lie 2 apart, and transformed filters.
Tensor convolve_tiles(Tensor patches, Tensor filters, const Dim& height, const Dim& width) {
  const Dim batch = patches.dim(0);
  const Dim outputs = filters.dim(-1);
  const Tensor inputs = transform_tiles(patches, {2, 4}, transform_inputs, {0, 1});
  const Dot dot = is_real(inputs.dtype()) ? Dot{2, 1} : Dot{2, 1, DType::i32, /*is_packed=*/true};
  const Tensor products = prim::append(dot, {inputs, filters});
  const Tensor tiles = transform_tiles(products, {0, 1}, transform_products, {2, 4});
  return prim::slice(prim::reshape(tiles, {batch, 2 * patches.dim(1), 2 * patches.dim(3), outputs}), Shape(4),
                     Ints(4, 1), {batch, height, width, outputs});
}

Tensor tile_patches(Tensor image, const Dim& height, const Dim& width) {
  return patches(image, ceil_div(height, 2), ceil_div(width, 2), 4, 2);
}

/// Makes each matrix of i8[3, 3, inputs, outputs] a vector, in the order that packing would give it as i16.
Array in_packed_order(const Array& weights) {
  const int64_t inputs = weights.shape()[2];
  const int64_t outputs = weights.shape()[3];
  const auto [width, multiple] = cache_line_panels;
  const int64_t padded = (outputs + multiple - 1) / multiple * multiple;
  // Sixteen matrices are written side by side. A power of two apart, they would all share one set of the
  // cache.
  constexpr int64_t stagger = 96;
  const int64_t length = inputs * padded + stagger;
  Array packed(DType::i8, {3, 3, length});
  for (int64_t row = 0; row < taps * inputs; ++row) {
    const int64_t k = row % inputs;
    for (int64_t n = 0; n < outputs; ++n) {
      const int64_t word = n / width * (inputs / 2 * width) + k / 2 * width + n % width;
      packed.bytes()[row / inputs * length + 2 * word + k % 2] = weights.bytes()[row * outputs + n];
    }
  }
  return packed;
}

/// The elements that are finite, or else those that are not, with zeros for the others.
Tensor finite_part(Tensor x, bool finite) {
  const Tensor zeros = like(x, 0);
  const Tensor is_finite = prim::elementwise(equal, {x * zeros, zeros});
  return prim::elementwise(where, {is_finite, finite ? x : zeros, finite ? zeros : x});
}

/// Convolves patches of 3 x 3 with the signs of the weights. They are unpacked term by term, to take no
/// memory.
Tensor convolve_with_signs(Tensor patches, const Array& signs) {
  Graph& graph = patches.graph();
  const Shape terms = concatenated(patches.shape(), {Dim(signs.shape().back())});
  const auto for_terms = [&](Tensor x, const Shape& shape) {
    return prim::expand(prim::reshape(x, shape), terms);
  };
  const Tensor rows = for_terms(prim::constant(graph, signs), {1, 1, 3, 1, 1, terms[5], terms[6]});
  const Tensor column = for_terms(prim::cast(prim::iota(graph, 3), DType::u8), {1, 1, 1, 1, 3, 1, 1});
  const Tensor code = prim::elementwise(
      bitwise_and, {prim::elementwise(shift_right, {rows, column + column}), like(rows, 3)});
  const Tensor real = prim::cast(code, DType::f32);
  const Tensor products =
      for_terms(patches, concatenated(patches.shape(), {Dim(1)})) * (real - like(real, 1));
  return prim::reshape(prim::reduce(add, products, {2, 4, 5}), {terms[0], terms[1], terms[3], terms[6]});
}

/// Whether no element along these axes is so large that a transform could overflow.
Tensor is_moderate_along(Tensor x, const Filters& filters, const Axes& axes) {
  const Tensor growth = prim::constant(x.graph(), filters.growth);
  const Tensor bound = spread(like(growth, std::numeric_limits<float>::max()) / growth, x.shape());
  const Tensor is_huge = prim::elementwise(less_than, {bound, prim::elementwise(abs, {x})});
  const Tensor count = prim::reduce(add, prim::cast(is_huge, DType::f32), axes);
  return prim::elementwise(equal, {count, like(count, 0)});
}

}  // namespace

std::optional<Filters> filters_of(const Array& weights) {
  const int64_t inputs = weights.shape()[2];
  const int64_t outputs = weights.shape()[3];
  const int64_t pairs = inputs * outputs;
  Filters filters{Array(DType::f32, {4, 4, inputs, outputs}), Array(DType::u8, {3, inputs, outputs}),
                  Array(DType::f32, {})};
  const auto* from = reinterpret_cast<const float*>(weights.bytes().data());
  auto* to = reinterpret_cast<float*>(filters.transformed.bytes().data());
  double growth = least_growth;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    std::array<float, taps> g{};
    for (unsigned tap = 0; tap < taps; ++tap) {
      g[tap] = from[tap * pairs + pair];
      const std::byte sign{static_cast<uint8_t>(g[tap] < 0 ? 0 : g[tap] == 0 ? 1 : 2)};
      filters.signs.bytes()[tap / 3 * pairs + pair] |= sign << tap % 3 * 2;
    }
    const std::array columns = {transform_taps(g[0], g[3], g[6]), transform_taps(g[1], g[4], g[7]),
                                transform_taps(g[2], g[5], g[8])};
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

Tensor is_moderate(Tensor image, const Filters& filters) {
  return is_moderate_along(image, filters, {0, 1, 2, 3});
}

Tensor convolve_moderate(Tensor image, const Filters& filters, const Dim& height, const Dim& width) {
  return convolve_tiles(tile_patches(image, height, width),
                        prim::constant(image.graph(), filters.transformed), height, width);
}

// The inputs grow to 1020 at most, and the filters to 1152. Sums may wrap on the way, since the result fits.
Tensor convolve_bytes(Tensor image, const Array& weights, const Dim& height, const Dim& width) {
  // The transform treats each pair of channels alike. So packed weights give packed filters.
  const Tensor packed = transform_tiles(prim::constant(image.graph(), in_packed_order(weights)), {0, 1},
                                        transform_codes, {0, 1});
  const Shape matrix = {weights.shape()[2], weights.shape()[3]};
  const Tensor used = prim::slice(packed, Shape(3), Ints(3, 1), {4, 4, element_count(matrix)});
  const Tensor filters = prim::reshape(used, concatenated({4, 4}, matrix));
  const Tensor four_times = convolve_tiles(tile_patches(image, height, width), filters, height, width);
  return prim::elementwise(shift_right, {four_times, like(four_times, 2)});
}

// The finite elements of each image are scaled to moderate ones. For the others, only the signs of the
// weights matter.
Tensor convolve_any(Tensor image, const Filters& filters, const Dim& height, const Dim& width) {
  const Tensor stays = is_moderate_along(finite_part(image, true), filters, {1, 2, 3});
  const Tensor growth = spread(prim::constant(image.graph(), filters.growth), stays.shape());
  const Tensor scale = prim::elementwise(where, {stays, like(growth, 1), growth});
  const Tensor finite = finite_part(tile_patches(image, height, width), true);
  const Tensor scaled = convolve_tiles(finite / spread(scale, finite.shape()),
                                       prim::constant(image.graph(), filters.transformed), height, width);
  return scaled * spread(scale, scaled.shape()) +
         convolve_with_signs(finite_part(patches(image, height, width, 3, 1), false), filters.signs);
}

}  // namespace primfuse::winograd
