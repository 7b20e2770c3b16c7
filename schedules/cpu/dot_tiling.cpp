#include <limits>

#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

/// Terms that one accumulator takes. A dot's promise is looser than a row's, and its accumulators are dearer
/// to empty.
constexpr int dot_block = 512;
/// So few rows leave a dot registers for more columns, and need them to hide the latency.
constexpr int few_rows = 2;
/// Fewer of a dot's weights than this take too little time to fetch to be worth an instruction in its loop.
constexpr int64_t cached_weights = 1U << 15U;
/// A tile of a dot this deep sums for long enough to hide the fetch of its result.
constexpr int deep_dot = 256;

bool stores_along_rows(const Kernel& kernel) {
  const std::optional<int> row = dot_axes(kernel).row;
  return row && std::ranges::all_of(kernel.stores,
                                    [&](const Store& store) { return store.address.strides[*row] == 1; });
}

/// Registers hold the accumulators, one row of `b`, an element of `a`, and one product.
int fitting_rows(const Machine& machine, int vectors) {
  return machine.knobs.tile_rows.value_or(std::clamp((machine.registers - vectors - 2) / vectors, 1, 8));
}

int64_t rounded_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

/// With room for five panels side by side, the rows and columns of the tile that spends the least on padding
/// and on loads.
std::pair<int, int> least_wasteful_tile(const Machine& machine, const Dim& rows, int64_t columns) {
  // In multiply-adds, as fitted to tiles of one, two and four panels.
  constexpr double load_cost = 0.7;
  std::pair<int, int> best;
  double least = std::numeric_limits<double>::infinity();
  for (const int panels : {4, 3, 5, 2, 1}) {
    const int width = panels * panel_width;
    if (rounded_up(columns, width) > rounded_up(columns, packed_columns)) continue;
    const int most = static_cast<int>(std::min<int64_t>(fitting_rows(machine, panels), longest(rows)));
    for (int height = most; height >= (rows.constant() ? 1 : most); --height) {
      const double padding = rows.constant() ? static_cast<double>(rounded_up(longest(rows), height)) : 1;
      const double loads = static_cast<double>(height + panels) / (height * panels);
      const double cost = padding * static_cast<double>(rounded_up(columns, width)) * (1 + load_cost * loads);
      // The usual tile wins a near tie.
      if (cost < 0.99 * least) std::tie(least, best) = std::pair(cost, std::pair(height, width));
    }
  }
  return best;
}

bool can_pack_in_tiles(const Kernel& kernel, const DotAxes& roles) {
  const int depth = kernel.reduced_axes().back();
  return std::ranges::count(transposed_loads(kernel, *roles.column, depth), roles.b) != 0 &&
         provably_at_most(transposed_run, kernel.axes[depth].extent);
}

}  // namespace

Candidates dot_candidates(const Kernel& kernel, const Machine& machine) {
  const DotAxes roles = dot_axes(kernel);
  const auto& panels = kernel.steps[roles.b].as<step::Load>()->panels;
  const bool packed = panels.has_value();
  const int lanes = std::min(machine.vector_bytes / byte_size(kernel.steps[roles.dot].dtype), panel_width);
  const int64_t most_rows = roles.row ? longest(kernel.axes[*roles.row].extent) : 1;
  const int64_t most_columns = longest(kernel.axes[*roles.column].extent);

  const Dim weights = kernel.extent_of(concatenated(kernel.reduced_axes(), {*roles.column}));
  // Plain rows are one run, which the CPU fetches by itself.
  const bool prefetches = packed && panels->stride != panel_width &&
                          machine.knobs.prefetch.value_or(!provably_at_most(weights, cached_weights));

  const bool fetches_result =
      machine.knobs.prefetch.value_or(provably_at_most(deep_dot, kernel.extent_of(kernel.reduced_axes())) &&
                                      !provably_at_most(kernel.extent_of(kernel.kept_axes()), few_elements));

  const auto tiling = [&](int64_t rows, int columns, bool shifts) {
    const int64_t fitting = fitting_rows(machine, columns / lanes);
    const int64_t tiles = (rows + fitting - 1) / fitting;
    return DotTiling{lanes,      static_cast<int>((rows + tiles - 1) / tiles),
                     columns,    dot_block,
                     !packed,    shifts,
                     prefetches, fetches_result};
  };
  const auto columns_for = [&](int64_t rows) {
    const int vectors = rows <= few_rows ? 4 : machine.registers / 8;
    int columns =
        machine.knobs.tile_columns.value_or(std::clamp(vectors * lanes, panel_width, packed_columns));
    while (columns > panel_width && columns > most_columns) columns /= 2;
    return columns;
  };
  const int columns = columns_for(most_rows);
  if (packed) {
    Candidates candidates = {{tiling(most_rows, columns, false), {}, roles.column}};
    DotTiling& first = std::get<DotTiling>(candidates[0].tiling);
    if (most_rows > few_rows && machine.registers / 8 * lanes == packed_columns &&
        !machine.knobs.tile_columns) {
      const auto [rows, width] = least_wasteful_tile(machine, kernel.axes[*roles.row].extent, most_columns);
      first = tiling(kernel.axes[*roles.row].extent.constant() ? rows : most_rows, width, false);
    }
    if (stores_along_rows(kernel) && lanes == panel_width && most_rows >= transposed_run &&
        !machine.knobs.tile_rows && !machine.knobs.tile_columns) {
      first.rows = transposed_run;
      if (first.columns > 3 * panel_width) first.columns = 2 * panel_width;
      first.transposes = true;
    }
    // One token or one sample at a time is too common to pay for a whole tile.
    if (most_rows > few_rows && kernel.kept_axes().size() == 2) {
      candidates.push_back({tiling(few_rows, columns_for(few_rows), false), {}, roles.column});
      candidates[0].least_extents = {{*roles.row, few_rows + 1}};
    }
    return candidates;
  }

  Candidate widest{tiling(most_rows, columns, true), {{*roles.column, columns}}, roles.column};
  std::get<DotTiling>(widest.tiling).packs_in_tiles = can_pack_in_tiles(kernel, roles);
  Candidates candidates = {widest};
  // An open depth that turns out to be one block needs no running total, which would have to be in f64.
  if (const Dim& depth = kernel.axes[kernel.reduced_axes().back()].extent;
      kernel.reduced_axes().size() == 1 && !provably_at_most(depth, dot_block)) {
    std::get<DotTiling>(candidates[0].tiling).block = 0;
    candidates[0].guards = {dot_block + 1 - depth};
    candidates.push_back(widest);
  }
  if (columns > panel_width)
    candidates.push_back(
        {tiling(most_rows, panel_width, true), {{*roles.column, panel_width}}, roles.column});
  candidates.push_back({tiling(most_rows, lanes, false), {}, roles.column});
  return candidates;
}

}  // namespace primfuse
