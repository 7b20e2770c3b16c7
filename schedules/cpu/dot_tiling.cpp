// Chooses a dot's register tile: the rows and columns of the result whose sums stay in registers.

#include <algorithm>
#include <limits>
#include <ranges>

#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

/// A sum restarts after this many terms, which bounds its rounding error. Each restart empties a whole tile.
constexpr int dot_block = 512;
/// A tile of so few rows has registers to spare, and needs more vectors side by side to hide the latency.
constexpr int few_rows = 2;
constexpr int vectors_for_few_rows = 4;
/// Each vector across the usual tile takes six accumulators, a register for `b`, and a share of the spare
/// ones. So the tile is 6 x 16 floats on AVX2, with 16 registers, and 6 x 64 on AVX-512, with 32.
constexpr int registers_per_vector = 8;
constexpr int most_tile_rows = 8;
/// So few weights take too little time to fetch to be worth a prefetch instruction in the loop.
constexpr int64_t cached_weights = 1U << 15U;
/// A tile's columns of `b` stay in the first cache, beside its rows of `a`, if they take no more.
constexpr int panel_bytes_in_l1 = 16 * 1024;
/// A tile of a dot this deep sums for long enough to hide the fetch of its result.
constexpr int deep_dot = 256;

/// Up to this many rows widen their weights in registers, as often as they read them.
constexpr int most_rows_to_widen_in_place = 2 * few_rows;

Multiplier multiplier_for(const Kernel& kernel, const Variant& variant) {
  if (!sums_narrow_integers(kernel)) return Multiplier::elements;
  const DotAxes roles = dot_axes(kernel);
  const DType a = kernel.steps[roles.a].dtype;
  const DType b = kernel.steps[roles.b].dtype;
  const auto words = stored_words(kernel);
  const bool has_small_codes = words && words->bits < 8;
  const bool is_x86 = variant.is_x86();
  if (a == DType::i16 || b == DType::i16 || !(has_small_codes || (is_x86 ? a != b : a == b)))
    return Multiplier::pairs;
  if (variant.dots_bytes()) return Multiplier::bytes;
  if (!is_x86 || !words) return Multiplier::pairs;
  if (!has_small_codes) return words->has_small_pairs ? Multiplier::bytes_by_pairs : Multiplier::pairs;
  // Each half of a lane sums half of the terms.
  const int64_t largest_term = (is_signed(a) ? 128 : 255) * int64_t{words->bits == 4 ? 15 : 3};
  const Dim terms = floor_div(padded_depth(kernel, 4), max(kernel.extent_of(kernel.block_axes()), 1));
  return provably_at_most(terms, 2 * (INT16_MAX / largest_term)) ? Multiplier::bytes_in_halves
                                                                 : Multiplier::bytes_by_pairs;
}

int64_t rounded_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

/// Integer adds have little latency to hide, so a lower tile is nearly as fast. 49 rows take ten tiles of 5.
int least_wasteful_rows(int64_t height, int most) {
  constexpr int least = 4;
  constexpr double cost_of_each_row_fewer = 0.025;
  return std::ranges::min(std::views::iota(std::min(least, most), most + 1), {}, [&](int rows) {
    return static_cast<double>(rounded_up(height, rows)) * (1 + cost_of_each_row_fewer * (most - rows));
  });
}

struct DotTiler {
  const Kernel& kernel;
  const Machine& machine;
  const Knobs& knobs = machine.knobs;
  DotAxes roles = dot_axes(kernel);
  std::optional<step::Load::Panels> panels = second_operand(kernel).panels;
  int lanes = std::min(machine.vector_bytes / byte_size(kernel.steps[roles.dot].dtype), panel_width);
  Multiplier multiplier = multiplier_for(kernel, machine);
  Axes joined = has_narrow_operand(kernel) || repays_joining() ? roles.rows : Axes{};
  Dim rows = !joined.empty() ? kernel.extent_of(joined) : roles.row ? kernel.axes[*roles.row].extent : 1;
  int64_t most_rows = longest(rows);
  int64_t most_columns = longest(kernel.axes[*roles.column].extent);

  /// The result is contiguous along the columns, and no loop counts the pieces of a concat.
  bool can_join_rows() const {
    const auto along_columns = [&](const Store& store) { return store.address.strides[*roles.column] == 1; };
    return std::ranges::all_of(kernel.stores, along_columns) &&
           std::ranges::none_of(kernel.steps, &Step::is<step::Concat>);
  }

  /// A convolution's lines then share their tiles and each panel of weights. But finding a row takes a
  /// division, which only a deep dot hides.
  bool repays_joining() const {
    if (!panels || roles.rows.size() < 2) return false;
    const bool divides_by_constants =
        kernel.extent_of({roles.rows.begin() + 1, roles.rows.end()}).constant().has_value();
    return can_join_rows() && provably_at_most(divides_by_constants ? deep_dot / 2 : deep_dot,
                                               kernel.extent_of(kernel.reduced_axes()));
  }

  int usual_vectors() const { return machine.registers / registers_per_vector; }
  /// As on AVX-512. A vector is then a whole panel, so a tile may have any number of panels.
  bool holds_widest_tile() const { return usual_vectors() * lanes == packed_columns; }

  /// For an element of `a` and one product, or more where a product of words takes several instructions.
  int spare_registers() const {
    if (multiplier == Multiplier::elements || multiplier == Multiplier::bytes || machine.has_vnni()) return 2;
    if (machine.is_arm()) return 10;  // Each word is split into its halves.
    if (multiplier == Multiplier::pairs) return 2;
    return machine.registers <= 16 ? 6 : multiplier == Multiplier::bytes_by_pairs ? 3 : 2;
  }

  /// Beside the accumulators, registers hold one row of `b`.
  int fitting_rows(int vectors) const {
    return knobs.tile_rows.value_or(
        std::clamp((machine.registers - vectors - spare_registers()) / vectors, 1, most_tile_rows));
  }

  int columns_for(int64_t height) const {
    const int vectors = height <= few_rows ? vectors_for_few_rows : usual_vectors();
    int columns = knobs.tile_columns.value_or(std::clamp(vectors * lanes, panel_width, packed_columns));
    while (columns > panel_width && columns > most_columns) columns /= 2;
    return columns;
  }

  /// Shares out `height` rows evenly: 7 rows, where 6 fit, make tiles of 4.
  DotTiling tiling(int64_t height, int columns, bool shifts = false) const {
    const int64_t fitting = fitting_rows(columns / lanes);
    const int64_t tiles = (height + fitting - 1) / fitting;
    const Dim depth = kernel.extent_of(kernel.reduced_axes());
    const bool many_weights = !provably_at_most(depth * kernel.axes[*roles.column].extent, cached_weights);
    const bool many_results = !provably_at_most(kernel.extent_of(kernel.kept_axes()), few_elements);
    // Weights in plain rows are one run, which the CPU fetches by itself.
    const bool panels_lie_apart = panels && panels->stride != panel_width;
    const bool prefetches = panels_lie_apart && knobs.prefetch.value_or(many_weights);
    const bool fetches_result = knobs.prefetch.value_or(provably_at_most(deep_dot, depth) && many_results);
    auto even_rows = static_cast<int>((height + tiles - 1) / tiles);
    if (multiplier != Multiplier::elements && !machine.has_vnni() && rows.constant() && !knobs.tile_rows)
      even_rows = least_wasteful_rows(height, even_rows);
    const int block = multiplier == Multiplier::elements ? dot_block : ReductionLayout::one_block;
    DotTiling result{lanes, even_rows, columns, block, /*packs=*/!panels, shifts, prefetches, fetches_result};
    // Weights of f32 that are in cache would lose a quarter of their speed to so many prefetches.
    result.streams_weights = prefetches && height <= few_rows && has_narrow_operand(kernel);
    result.prefetches = prefetches && !result.streams_weights;
    result.joined = joined;
    result.block_bytes = knobs.block_kib.value_or(machine.l2_kib / 2) * 1024;
    result.multiplier = multiplier;
    const Dim panel_bytes =
        depth * (columns * byte_size(kernel.steps[roles.dot].dtype) / terms_per_word(multiplier));
    result.fetches_steps = machine.has_widest_vectors() && height > few_rows && columns > 2 * panel_width &&
                           knobs.prefetch.value_or(!provably_at_most(panel_bytes, panel_bytes_in_l1));
    return result;
  }

  /// Whether the weights are not stored as the tile multiplies them.
  bool widens_weights() const {
    if (multiplier == Multiplier::elements)
      return !kernel.steps[kernel.steps[roles.dot].operands[1]].is<step::Load>();
    const auto words = stored_words(kernel);
    return !words || words->per_word() != terms_per_word(multiplier);
  }

  /// Many rows widen a panel once, and all use it. Few are bound by memory, and read each weight where it
  /// lies.
  Candidates for_narrow_weights(DotTiling many) const {
    many.packs = widens_weights();
    const int64_t height = std::min<int64_t>(most_rows, few_rows);
    return {{many, {}, roles.column, {rows - most_rows_to_widen_in_place}},
            {tiling(height, columns_for(height)), {}, roles.column}};
  }

  /// Whether the rows of `a` do not lie in memory as the words that the tile multiplies.
  bool copies_rows() const {
    if (multiplier == Multiplier::elements) return false;
    const int axis = kernel.depth_axes().back();
    const auto* load = kernel.steps[roles.a].as<step::Load>();
    const int run = terms_per_word(multiplier);
    return !load || load->address.strides[axis] != 1 || byte_size(kernel.steps[roles.a].dtype) * run != 4 ||
           !exact_quotient(kernel.axes[axis].extent, run);
  }

  /// Rows are copied in vectors where they are long enough.
  Candidates with_copied_rows(const Candidates& candidates) const {
    const int axis = kernel.depth_axes().back();
    const int widest = machine.vector_bytes * terms_per_word(multiplier) / 4;
    const int copy_lanes = fitting_lanes(kernel.axes[axis].extent, widest);
    Candidates all;
    for (Candidate candidate : copy_lanes < 4 ? Candidates{} : candidates) {
      std::get<DotTiling>(candidate.tiling).copy_lanes = copy_lanes;
      candidate.least_extents.emplace_back(axis, copy_lanes);
      all.push_back(candidate);
    }
    std::get<DotTiling>(all.emplace_back(candidates.back()).tiling).copy_lanes = 1;
    return all;
  }

  /// The tile of one to five panels that spends the least on padding and on loads. For 48 columns, three
  /// panels waste nothing, where the usual four would waste a quarter.
  DotTiling least_wasteful_tiling() const {
    constexpr double load_cost = 0.7;  // In multiply-adds, as fitted to tiles of one, two and four panels.
    constexpr double near_tie = 0.99;  // The earlier tile wins it, so the usual one is tried first.
    DotTiling best{};
    double least = std::numeric_limits<double>::infinity();
    for (const int vectors : {4, 3, 5, 2, 1}) {
      const int64_t columns = rounded_up(most_columns, int64_t{vectors} * panel_width);
      if (columns > rounded_up(most_columns, packed_columns)) continue;  // It would read past the padding.
      const int tallest = static_cast<int>(std::min<int64_t>(fitting_rows(vectors), most_rows));
      for (int height = tallest; height >= (rows.constant() ? 1 : tallest); --height) {
        const double padded_rows = rows.constant() ? static_cast<double>(rounded_up(most_rows, height)) : 1;
        const double loads = static_cast<double>(height + vectors) / (height * vectors);
        const double cost = padded_rows * static_cast<double>(columns) * (1 + load_cost * loads);
        if (cost >= near_tie * least) continue;
        least = cost;
        best = tiling(rows.constant() ? height : most_rows, vectors * panel_width);
      }
    }
    return best;
  }

  /// On AVX2, a tile of 8 or 24 columns may pad the result less than the usual 16. It must save a tenth of
  /// the work, since 24 columns leave registers for fewer rows.
  int columns_with_little_padding() const {
    const int usual = columns_for(most_rows);
    if (most_rows <= few_rows || usual != panel_width || usual != 2 * lanes || knobs.tile_rows ||
        knobs.tile_columns || has_narrow_operand(kernel))
      return usual;
    const int other = most_columns <= lanes ? lanes : 3 * lanes;
    return 10 * rounded_up(most_columns, other) <= 9 * rounded_up(most_columns, usual) ? other : usual;
  }

  /// As where a convolution stores its channels first. Shuffles turn the tile, if a vector is a whole panel.
  bool should_transpose() const {
    const auto along_rows = [&](const Store& store) { return store.address.strides[*roles.row] == 1; };
    return lanes == panel_width && most_rows >= transposed_run && joined.empty() &&
           std::ranges::all_of(kernel.stores, along_rows);
  }

  /// `b` was packed and padded at compile time, so the last tile may overhang.
  Candidates for_packed_operand() const {
    const bool is_free = most_rows > few_rows && holds_widest_tile() && !knobs.tile_columns;
    DotTiling first = is_free ? least_wasteful_tiling() : tiling(most_rows, columns_with_little_padding());
    if (has_narrow_operand(kernel)) return for_narrow_weights(first);
    if (should_transpose() && !knobs.tile_rows && !knobs.tile_columns) {
      first.transposes = true;
      first.rows = transposed_run;
      // Eight rows leave registers for three panels. Of a wider tile, two panels still divide the padding.
      if (first.columns > 3 * panel_width) first.columns = 2 * panel_width;
    }
    if (most_rows <= few_rows || kernel.kept_axes().size() != 2) return {{first, {}, roles.column}};
    // One token or one sample at a time is too common to pay for a whole tile.
    return {{first, {{*roles.row, few_rows + 1}}, roles.column},
            {tiling(few_rows, columns_for(few_rows)), {}, roles.column}};
  }

  /// For one token's queries, of which several heads may share the keys. A single tile of rows would not
  /// repay a copy of `b`, so it reads that where it lies.
  std::optional<Candidate> for_one_tile_of_rows() const {
    // As 3 is of 3 * n.
    const Dim all_rows = kernel.extent_of(roles.rows);
    const int64_t height =
        all_rows.terms().size() == 1 ? std::max<int64_t>(all_rows.terms()[0].coefficient, 1) : 1;
    const int columns = columns_for(height);
    if (multiplier != Multiplier::elements || height > fitting_rows(columns / lanes) ||
        second_operand(kernel).address.strides[*roles.column] != 1 || !can_join_rows())
      return std::nullopt;
    DotTiling one = tiling(height, columns, true);
    one.packs = one.fetches_steps = one.fetches_result = false;
    one.joined = roles.rows.size() > 1 ? roles.rows : Axes{};
    return Candidate{one, {{*roles.column, columns}}, roles.column, {height + 1 - all_rows}};
  }

  /// The values of a long attention make so few tiles that only their depth can keep threads busy.
  std::optional<Candidate> with_split_depth(Candidate one_tile) const {
    constexpr int most_tiles = 4, least_depth = 2 * dot_block;
    auto& tiling = std::get<DotTiling>(one_tile.tiling);
    const auto tiles = exact_quotient(kernel.axes[*roles.column].extent, tiling.columns);
    if (kernel.reduced_axes().size() != 1 || !tiles || !provably_at_most(*tiles, most_tiles))
      return std::nullopt;
    tiling.splits_depth = true;
    one_tile.guards.push_back(kernel.extent_of(kernel.reduced_axes()) - least_depth);
    return one_tile;
  }

  /// Each task packs its columns of `b`. The last tile shifts inwards, so narrower tiles serve fewer columns.
  Candidates for_plain_operand() const {
    const int columns = columns_for(most_rows);
    const int depth_axis = kernel.reduced_axes().back();
    const Dim& depth = kernel.axes[depth_axis].extent;
    DotTiling widest = tiling(most_rows, columns, true);
    widest.packs_in_tiles =
        !has_narrow_operand(kernel) && provably_at_most(transposed_run, depth) &&
        std::ranges::count(transposed_loads(kernel, *roles.column, depth_axis), roles.b) != 0;
    Candidates candidates;
    if (const auto one = for_one_tile_of_rows()) {
      if (const auto split = with_split_depth(*one)) candidates.push_back(*split);
      candidates.push_back(*one);
    }
    // An open depth that turns out to be one block needs no running total, which would have to be in f64.
    if (widest.block == dot_block && kernel.reduced_axes().size() == 1 &&
        !provably_at_most(depth, dot_block)) {
      DotTiling shallow = widest;
      shallow.block = 0;
      candidates.push_back({shallow, {{*roles.column, columns}}, roles.column, {dot_block + 1 - depth}});
    }
    candidates.push_back({widest, {{*roles.column, columns}}, roles.column});
    if (columns > panel_width)
      candidates.push_back(
          {tiling(most_rows, panel_width, true), {{*roles.column, panel_width}}, roles.column});
    candidates.push_back({tiling(most_rows, lanes), {}, roles.column});
    return candidates;
  }
};

}  // namespace

Dim padded_depth(const Kernel& kernel, int multiple) {
  Axes outer = kernel.reduced_axes();
  std::erase(outer, kernel.depth_axes().back());
  return kernel.extent_of(outer) * ceil_div(kernel.axes[kernel.depth_axes().back()].extent, multiple) *
         multiple;
}

Candidates dot_candidates(const Kernel& kernel, const Machine& machine) {
  const DotTiler tiler{kernel, machine};
  const Candidates candidates = tiler.panels ? tiler.for_packed_operand() : tiler.for_plain_operand();
  return tiler.copies_rows() ? tiler.with_copied_rows(candidates) : candidates;
}

}  // namespace primfuse
