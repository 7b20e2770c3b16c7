#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "generators/reduction_layout.h"
#include "passes/fusion/stencil.h"
#include "schedules/kernel_traits.h"
#include "schedules/machine.h"

// The decisions of our CPU schedules, as plain data. They are made without Halide, so that the driver
// can know a kernel's scratch without compiling it.

namespace primfuse {

/// A last vector that would pass the end shifts inwards, so `axis` must hold at least `lanes`. In a kernel
/// that works in place, it is cut short instead.
struct MapTiling {
  std::optional<int> axis;  ///< Of the vectors; none for scalar code.
  int lanes = 1;
  Axes unrolled;
  /// Loads that are contiguous along this other axis go through a tile of `lanes` by `transposed_run`
  /// elements, which turns their gathers into shuffles. Stores fill such a tile before the next. The axis
  /// must be that long.
  std::optional<int> transposed;
  /// Runs within each vector, so that a window's weights stay in registers and its taps in the first cache.
  std::optional<int> swept;
  int swept_together = 1;  ///< So many of its positions share their taps' loads. It must be that long.
};

inline constexpr int transposed_run = 8;

/// A step of a stencil that is computed once for each element, into a buffer that holds a part of a tile.
struct BufferedStep {
  StepId id;
  Axes axes;
  Reaches reaches;
  bool joins_previous = false;  ///< In one loop.
};

/// A *line* is a tile's part of the axis of the vectors.
struct StencilTiling {
  MapTiling result;
  int lanes = 1;    ///< Of the buffered steps.
  int vectors = 1;  ///< The most in a line.
  /// A thread runs along this axis, and its buffers keep only the lines that are still needed.
  std::optional<int> slid;
  int warm_up = 0;  ///< The most lines that a buffer needs before a run's first.
  Axes tiled;       ///< The other axes with a halo. A tile has `lines` of each.
  int lines = 1;
  std::vector<BufferedStep> buffered;
  bool may_be_empty = false;  ///< What a pad surrounds.
};

/// The name of the loop along the slid axis.
inline constexpr const char* run_loop = "run";
/// In elements. Each line of a buffer starts at a multiple of this.
inline constexpr int buffer_alignment = 16;
/// Covers the rounding of an allocation, and the padding that Halide may add to it.
inline constexpr int64_t allocation_slack = 256;

/// Along the slid axis. It is a power of two, so that a mask finds a line's place.
int kept_lines(const Reach& reach);
Dim buffer_bytes(const Kernel& kernel, const StencilTiling& tiling);

struct RowTiling {
  /// Along a row, the vectors are the layout's lanes. Otherwise each lane has a row of its own.
  ReductionLayout layout;
  int first_reduced;          ///< The axis that the layout is along.
  std::optional<int> across;  ///< The kept axis of the vectors.
  int lanes = 1;              ///< Of a vector across.
  int tile = 1;               ///< The rows that advance together: a multiple of `lanes`.
  Axes unrolled;              ///< Short kept axes whose rows advance together, since they share costly steps.
  int interleave = 1;         ///< Vectors along a row that go through its maps side by side.
  bool prefetches = false;    ///< The last cached step fetches the next row.
  bool fetches_down = false;  ///< A tile of split rows fetches its later steps.
  /// Threads share out the blocks of the rows instead of the rows, and the result is a map of its own.
  std::optional<MapTiling> split_rows;

  std::vector<StepId> statistics;  ///< Computed once for each row.
  std::vector<StepId> cached;      ///< Computed once for each element, and kept for the row's later passes.
};

/// How a dot multiplies. All but the first take words (see generators/words.h), and all are exact.
enum class Multiplier {
  elements,
  pairs,            ///< Two i16 to a word: pmaddwd. Any integers of up to 16 bits can be widened to this.
  bytes,            ///< Four bytes to a word, in one instruction: vpdpbusd or sdot.
  bytes_by_pairs,   ///< pmaddubsw and then pmaddwd, where the weights are too small to saturate the first.
  bytes_in_halves,  ///< pmaddubsw alone, where even the sum of the whole depth fits in i16.
};

constexpr int terms_per_word(Multiplier multiplier) {
  return multiplier == Multiplier::elements ? 1 : multiplier == Multiplier::pairs ? 2 : 4;
}

struct DotTiling {
  int lanes;
  int rows, columns;        ///< Of the accumulators, which stay in registers.
  int block;                ///< Of the sum; 0 for just one.
  bool packs;               ///< Each task copies or widens the columns that it needs into a dense panel.
  bool shifts;              ///< The last panel shifts inwards instead of overhanging.
  bool prefetches;          ///< The next packed panels are fetched while these are in use.
  bool fetches_result;      ///< A tile fetches the cache lines of its result while it sums.
  bool transposes = false;  ///< The result is contiguous along the rows, so the epilogue's vectors are too.
  /// The columns are contiguous along the depth, and are shuffled into the panel.
  bool packs_in_tiles = false;
  bool fetches_steps = false;    ///< Each step fetches the columns of a later one into the first cache.
  bool streams_weights = false;  ///< Each load of a panel fetches a later line.
  bool splits_depth = false;     ///< Threads share out the blocks of the sum, and one then adds those up.

  Axes joined;          ///< The axes that count as one axis of rows, so that all of them share a panel.
  int block_bytes = 0;  ///< Of `a`, in the block of rows that reuses a panel.
  Multiplier multiplier = Multiplier::elements;
  /// Unless it is 0, a task first copies its rows of `a` into whole words, in vectors of so many elements.
  int copy_lanes = 0;
};

/// A block has at least so many rows to repay the widening of a panel, even if it outgrows `block_bytes`.
inline constexpr int least_rows_for_widening = 48;
/// The copy of a row is padded to a multiple of this many elements, which is whole words in any layout.
inline constexpr int copied_row_multiple = 16;

/// The terms of a dot, with each run along the last axis of its depth filled up to a multiple.
Dim padded_depth(const Kernel& kernel, int multiple);

struct ScanTiling {
  std::optional<int> across;  ///< The kept axis of the vectors. Without one, they run along the scan.
  int lanes = 1;
};

struct SortTiling {
  int lanes = 1;  ///< Of the keys.
};

struct ScatterTiling {
  std::optional<int> axis;  ///< Of the vectors: a kept axis that is contiguous in the result.
  int lanes = 1;
};

/// One way to run a kernel, which is valid where every guard is above 0.
struct Version {
  std::vector<Dim> guards;
  Kernel kernel;  ///< With what the guards imply filled in.
  std::variant<MapTiling, StencilTiling, RowTiling, DotTiling, ScanTiling, ScatterTiling, SortTiling> tiling;
  bool streams = false;  ///< The results are too large to stay in cache, so they bypass it.
};

/// Fewer at once would not repay the call that streams them.
inline constexpr int least_streamed_bytes = 128;

/// The first whose guards hold is to run. Between them they cover every size with a result to store.
std::vector<Version> plan_versions(const Kernel& kernel, const Machine& machine);

/// What one thread allocates while it runs the version.
Dim scratch_bytes(const Version& version);

}  // namespace primfuse
