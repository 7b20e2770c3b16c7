#pragma once

#include <variant>
#include <vector>

#include "schedules/gpu/dot/tiling.h"
#include "schedules/knobs.h"

/// Our GPU schedules. The decisions here are plain data, so the driver knows a kernel's scratch without
/// Halide.
namespace primfuse::gpu {

/// Of every block but a dot's. With no more threads than this, each may use all 255 registers.
inline constexpr int block_threads = 256;

struct MapTiling {
  int chunks = 1;  ///< Of a thread, whose loads are in flight together.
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

struct UpdateTiling {
  int group = 1;                    ///< The threads that scan one row.
  bool has_sorted_indices = false;  ///< So each run of equal ones can have a thread.
};

/// One way to run a kernel, which is valid where every guard is above 0 and its chunks are aligned.
struct Version {
  std::vector<Dim> guards;
  Kernel kernel;  ///< With what the guards imply filled in.
  Chunks chunks;
  std::variant<MapTiling, RowTiling, DotTiling, AttentionTiling, UpdateTiling> tiling;
};

/// What one thread holds at once. It bounds both its registers and the size of its code.
int elements_per_thread(const Kernel& kernel);

/// The first that is valid is to run. Between them they cover every size with a result to store.
std::vector<Version> plan_versions(const Kernel& kernel, const Knobs& knobs);

/// Those of the version, and of the operands of its dots.
std::vector<Chunks> all_chunks(const Version& version);

/// The room for one partial result of a slice.
inline constexpr int partial_bytes = 8;

/// The device memory that the version needs for its partial results.
Dim scratch_bytes(const Version& version);

}  // namespace primfuse::gpu
