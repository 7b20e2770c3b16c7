#pragma once

#include <set>
#include <variant>
#include <vector>

#include "passes/kernel.h"
#include "schedules/knobs.h"

/// Our GPU schedules. The decisions here are plain data, so the driver knows a kernel's scratch without
/// Halide.
namespace primfuse::gpu {

/// Of every block. So few may have all 255 registers each.
inline constexpr int block_threads = 256;
inline constexpr int warp_threads = 32;
inline constexpr int widest_access = 16;

/// A chunk is `lanes` neighbours along `axis`, which one thread holds.
struct Chunks {
  std::optional<int> axis;
  int lanes = 1;
  /// These take one access for a chunk, so their addresses must be aligned.
  std::set<StepId> wide_loads;
  std::set<int> wide_stores;
  /// Multiples of `lanes`, if the version is to run.
  std::vector<Dim> multiples;
};

struct MapTiling {
  int chunks = 1;  ///< Of a thread, whose loads are in flight together.
  Axes unrolled;   ///< A thread takes all their coordinates.
  /// Loads are contiguous along this other axis, so a block takes a tile of both.
  std::optional<int> transposed;
};

/// Also for a dot with too few rows or columns for a tile.
struct RowTiling {
  /// Neighbouring threads take neighbouring rows along this axis. Otherwise they share a row.
  std::optional<int> across;
  int group;       ///< The threads of a row.
  int chunks;      ///< Of a thread in one turn.
  bool resident;   ///< One turn covers the row, so it stays in registers for all its passes.
  int slices = 1;  ///< Groups that share a row. With several, each reduction is a launch of its own.
};

struct DotTiling {
  int side;  ///< A thread has side x side results, and a block 16 x 16 threads.
};

struct UpdateTiling {
  int group = 1;  ///< The threads that scan one row.
};

/// One way to run a kernel, which is valid where every guard is above 0 and its chunks are aligned.
struct Version {
  std::vector<Dim> guards;
  Kernel kernel;  ///< With what the guards imply filled in.
  Chunks chunks;
  std::variant<MapTiling, RowTiling, DotTiling, UpdateTiling> tiling;
};

/// The first that is valid is to run. Between them they cover every size with a result to store.
std::vector<Version> plan_versions(const Kernel& kernel, const Knobs& knobs);

/// A dot as a batch of matrix products.
struct Matrices {
  Axes batch, rows, columns;
};

Matrices matrices_of(const Kernel& kernel);

/// Whether neighbours along the axis are neighbours in the memory that the step loads.
bool is_contiguous(const Step& step, int axis);

/// The room for one partial result of a slice.
inline constexpr int partial_bytes = 8;

/// The device memory that the version needs for its partial results.
Dim scratch_bytes(const Version& version);

}  // namespace primfuse::gpu
