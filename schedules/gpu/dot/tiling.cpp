#include "schedules/gpu/dot/tiling.h"

#include <algorithm>
#include <bit>
#include <span>

#include "passes/fusion/dot_axes.h"
#include "schedules/kernel_traits.h"

namespace primfuse::gpu {
namespace {

/// So many tiles keep a large GPU busy.
constexpr int64_t many_tiles = 96;

/// The terms that one accumulator may take. Tensor cores round their sums towards zero, so they lose most.
/// The loss is then within an eighth of an f16's rounding, or else well within the promise for f32.
int longest_sum(const Kernel& kernel, DType operands) {
  const auto is_rounded = [&](const Store& store) { return is_half(kernel.buffers[store.buffer]); };
  return is_half(operands) && std::ranges::all_of(kernel.stores, is_rounded) ? 16384 : 1024;
}

// clang-format off
/// Largest first. Each takes 99 KiB of shared memory or less, which all GPUs since compute capability 8.0 have.
constexpr DotTile tensor_core_tiles[] = {
    // rows columns depth  down across deep  stages
    {128,   128,    64,    2,   2,     1,    3},
    {64,    64,     64,    2,   2,     1,    4},
    {32,    32,     128,   1,   1,     4,    4},
    {16,    16,     128,   1,   1,     4,    4},
};
constexpr DotTile multiply_add_tiles[] = {
    {128,   128,    16,    4,   2,     1,    3},
    {64,    64,     32,    2,   2,     2,    3},
    {32,    32,     64,    1,   1,     8,    3},
    {16,    32,     64,    1,   1,     8,    4},
};
// clang-format on

Chunks staged(const Kernel& kernel, const Matrices::Side& side, bool wide) {
  return staged_chunks(kernel, side.step, side.lines, side.depth.back(), wide);
}

/// Whether there are many tiles, and the lines fill most of one.
std::vector<Dim> fill(const DotTile& tile, const Dim& rows, const Dim& columns, const Dim& batch) {
  return {rows - tile.rows * 3 / 4, columns - tile.columns * 3 / 4,
          rows * columns * batch - many_tiles * tile.rows * tile.columns + 1};
}

/// Leaves out those that no size reaches.
template <typename Tiling>
void add_choice(std::vector<Choice<Tiling>>& choices, const Choice<Tiling>& choice, size_t common_needs) {
  const auto always_holds = [](const Dim& need) { return provably_at_most(1, need); };
  if (choices.empty() ||
      !std::ranges::all_of(std::span(choices.back().needs).subspan(common_needs), always_holds))
    choices.push_back(choice);
}

/// The knob has the rows of a CPU's register tile. Here it counts from the smallest tile to the largest.
size_t first_tile(const Knobs& knobs) {
  const int rows = knobs.tile_rows.value_or(8);
  return rows == 8 ? 0 : rows > 3 ? 1 : rows == 3 ? 2 : 3;
}

}  // namespace

bool suit_tensor_cores(DType a, DType b, DType sums) {
  const auto is_byte = [](DType dtype) { return dtype == DType::u8 || dtype == DType::i8; };
  return sums == DType::i32 ? is_byte(a) && is_byte(b) : sums == DType::f32 && is_half(a) && a == b;
}

Matrices matrices_of(const Kernel& kernel) {
  const DotAxes roles = dot_axes(kernel);
  const std::vector<Axes> varying = varying_axes(kernel);
  const Step& dot = kernel.steps[roles.dot];
  const bool stay_narrow =
      suit_tensor_cores(kernel.steps[roles.a].dtype, kernel.steps[roles.b].dtype, dot.dtype);
  Matrices matrices{roles.dot,
                    {stay_narrow ? roles.a : dot.operands[0], {}, kernel.reduced_axes()},
                    {stay_narrow ? roles.b : dot.operands[1], {}, kernel.reduced_axes()}};
  for (const int axis : kernel.kept_axes()) {
    const bool in_a = std::ranges::count(varying[roles.a], axis) != 0;
    const bool in_b = std::ranges::count(varying[roles.b], axis) != 0;
    (in_a == in_b ? matrices.batch : in_a ? matrices.a.lines : matrices.b.lines).push_back(axis);
  }
  if (roles.row > roles.column) std::swap(matrices.a, matrices.b);
  return matrices;
}

AttentionSides attention_sides(const Kernel& kernel) {
  const AttentionAxes roles = attention_axes(kernel);
  return {{roles.queries, roles.rows, {roles.depth}},
          {roles.keys, {roles.key}, {roles.depth}},
          {roles.values, roles.columns, {roles.key}}};
}

std::vector<Choice<DotTiling>> dot_choices(const Kernel& kernel, const Knobs& knobs, bool wide) {
  const Matrices matrices = matrices_of(kernel);
  const DType operands = kernel.steps[matrices.a.step].dtype;
  const Dim depth = kernel.extent_of(kernel.reduced_axes());
  const bool on_tensor_cores =
      suit_tensor_cores(operands, kernel.steps[matrices.b.step].dtype, kernel.steps[matrices.dot].dtype);
  std::span<const DotTile> tiles = on_tensor_cores ? tensor_core_tiles : multiply_add_tiles;
  // The largest has no registers for the addresses of narrow copies, for weights on their way, or for wider
  // sums.
  const Chunks a = staged(kernel, matrices.a, wide), b = staged(kernel, matrices.b, wide);
  const bool takes_single_bytes = byte_size(operands) == 1 && std::min(a.lanes, b.lanes) == 1;
  const bool has_room = wide && byte_size(operands) <= 4 && !takes_single_bytes &&
                        is_copied(kernel.steps[matrices.a.step]) && is_copied(kernel.steps[matrices.b.step]);
  tiles = tiles.subspan(std::max<size_t>(first_tile(knobs), has_room ? 0 : 1));
  std::vector<Choice<DotTiling>> choices;
  for (const DotTile& tile : tiles) {
    Choice<DotTiling> choice{{depth}, {tile, a, b}};
    // A turn of bytes is twice as deep as one of halves. Single bytes each take a register, so then it is one
    // step.
    if (on_tensor_cores && byte_size(operands) == 1)
      choice.tiling.tile.depth = takes_single_bytes ? 2 * widest_access * tile.warps_deep : 2 * tile.depth;
    if (&tile != &tiles.back() && !knobs.tile_rows) {
      choice.needs = concatenated(
          choice.needs, fill(tile, kernel.extent_of(matrices.a.lines), kernel.extent_of(matrices.b.lines),
                             kernel.extent_of(matrices.batch)));
    }
    const int most_terms = longest_sum(kernel, operands);
    if (is_real(operands) && longest(depth) / tile.warps_deep > most_terms) {
      // The largest tile of tensor cores has no registers for a second set of sums.
      if (&tile == tensor_core_tiles) {
        choice.needs.push_back(most_terms + 1 - depth);
      } else {
        choice.tiling.sum_block = most_terms / 2;
      }
    }
    add_choice(choices, choice, 1);
  }
  return choices;
}

std::vector<Choice<AttentionTiling>> attention_choices(const Kernel& kernel, const Knobs& knobs, bool wide) {
  constexpr int warps = 4;
  constexpr int warp_rows = 16;
  constexpr int warp_keys = 32;
  constexpr int most_shared_bytes = 96 * 1024;
  const AttentionSides sides = attention_sides(kernel);
  const auto padded = [&](const Axes& axes, unsigned least) {
    return static_cast<int>(std::max(std::bit_ceil<unsigned>(*kernel.extent_of(axes).constant()), least));
  };
  const DType operands = kernel.steps[sides.keys.step].dtype;
  const int head = padded(sides.keys.depth, 16);
  const int columns = padded(sides.values.lines, is_half(operands) ? 16 : 32);
  const auto tile_with = [&](int layers, int keys) {
    return DotTile{warps / layers * warp_rows, columns, keys, warps / layers, 1, layers, 2};
  };
  const auto fits = [&](const DotTile& tile) {
    return (tile.rows * head + tile.stages * tile.depth * (head + columns)) * byte_size(operands) <=
           most_shared_bytes;
  };
  const auto tiling_of = [&](const DotTile& tile) {
    return AttentionTiling{{tile, staged(kernel, sides.queries, wide), staged(kernel, sides.values, wide)},
                           staged(kernel, sides.keys, wide),
                           head};
  };
  // With many queries each warp has its own. With few, the warps share them and divide the keys.
  const DotTile large =
      wide && fits(tile_with(1, 2 * warp_keys)) ? tile_with(1, 2 * warp_keys) : tile_with(1, warp_keys);
  DotTile small = large;
  for (int layers = 2; wide && layers <= warps && fits(tile_with(layers, layers * warp_keys)); layers *= 2)
    small = tile_with(layers, layers * warp_keys);
  if (small.rows == large.rows || knobs.tile_rows)
    return {{{}, tiling_of(first_tile(knobs) < 2 ? large : small)}};
  const Dim all_rows = kernel.extent_of(concatenated(attention_axes(kernel).batch, sides.queries.lines));
  std::vector<Choice<AttentionTiling>> choices = {
      {{kernel.extent_of(sides.queries.lines) - large.rows / 2, all_rows - many_tiles * large.rows + 1},
       tiling_of(large)}};
  add_choice(choices, {{}, tiling_of(small)}, 0);
  return choices;
}

}  // namespace primfuse::gpu
