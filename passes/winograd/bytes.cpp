#include "passes/winograd/bytes.h"

#include <algorithm>

#include "decomp/elementwise.h"
#include "ir/prim.h"
#include "passes/winograd/transforms.h"

namespace primfuse::winograd {
namespace {

/// F(2, 3), times 2.
Tensors codes_for_2(const Tensors& g) {
  const Tensor ends = g[0] + g[2];
  return {g[0] * 2, ends + g[1], ends - g[1], g[2] * 2};
}

// F(4, 3), times 24. In two dimensions the codes grow 144 times at most, and the inputs 100 times.

Tensors codes_for_4(const Tensors& g) {
  const Tensor ends = g[0] + g[2];
  const Tensor far_ends = g[0] + g[2] * 4;
  const Tensor middle = g[1] * 2;
  return {g[0] * 6, (ends + g[1]) * -4, (g[1] - ends) * 4, far_ends + middle, far_ends - middle, g[2] * 6};
}

Tensors inputs_for_4(const Tensors& d) {
  const Tensor near_even = d[4] - d[2] * 4;
  const Tensor near_odd = d[3] - d[1] * 4;
  const Tensor far_even = d[4] - d[2];
  const Tensor far_odd = (d[3] - d[1]) * 2;
  return {(d[0] - d[2]) * 4 + far_even, near_even + near_odd, near_even - near_odd,
          far_even + far_odd,           far_even - far_odd,   d[5] - d[3] - far_odd * 2};
}

Tensors products_for_4(const Tensors& m) {
  const Tensor near_even = m[1] + m[2];
  const Tensor near_odd = m[1] - m[2];
  const Tensor far_even = m[3] + m[4];
  const Tensor far_odd = m[3] - m[4];
  return {m[0] + near_even + far_even, near_odd + far_odd * 2, near_even + far_even * 4,
          near_odd + (far_odd * 2 + m[5]) * 4};
}

/// No sum is larger, whatever the image.
int64_t largest_sum(const Array& weights, bool hides_weights) {
  const int64_t outputs = weights.shape()[3];
  if (hides_weights) return weights.size() / outputs * 128 * 255;
  Ints totals(outputs);
  const auto* code = reinterpret_cast<const int8_t*>(weights.bytes().data());
  for (int64_t row = 0; row < weights.size() / outputs; ++row) {
    for (int64_t& total : totals) total += std::abs(*code++);
  }
  return std::ranges::max(totals) * 255;
}

}  // namespace

std::optional<int> tile_for_bytes(const Array& weights, const Dim& positions, bool hides_weights) {
  const int64_t inputs = weights.shape()[2];
  const auto is_exact = [&](int64_t powers_of_two_in_scale) {
    return largest_sum(weights, hides_weights) <= max_extent / powers_of_two_in_scale;
  };
  if (inputs % 2 != 0) return std::nullopt;
  if (repays_tiles_of_4(inputs * weights.shape()[3], positions) && is_exact(64)) return 4;
  return repays_transforming(positions, 2) && is_exact(4) ? std::optional(2) : std::nullopt;
}

Tensor convolve_bytes(Tensor image, const Array& weights, int tile, const Dim& height, const Dim& width) {
  const Tensor codes = prim::constant(image.graph(), in_packed_order(weights));
  const Dim outputs = weights.shape()[3];
  const auto with_room = [&](Tensor filters) { return with_room_for_tiles(filters, outputs); };
  if (tile == 2) {
    const Tensor inputs =
        transform_tiles(patches(image, height, width, square_tiles(2)), {2, 4}, transform_inputs, {0, 1});
    const Tensor products =
        packed_products(inputs, with_room(transform_tiles(codes, {0, 1}, codes_for_2, {0, 1})), outputs);
    return bitwise_right_shift(
        untiled(transform_tiles(products, {0, 1}, transform_products, {2, 4}), height, width), 2);
  }
  const AxisTransforms by_4{{4, 3}, codes_for_4, inputs_for_4, products_for_4};
  const Tensor filters = with_room(filters_by_axes(codes, {by_4, by_4}));
  const Tensor sums = convolve_by_axes(image, filters, outputs, {by_4, by_4}, height, width);
  constexpr int32_t inverse_of_9 = 954437177;
  return bitwise_right_shift(sums * inverse_of_9, 6);
}

}  // namespace primfuse::winograd
