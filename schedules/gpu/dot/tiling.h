#pragma once

#include <optional>
#include <vector>

#include "schedules/gpu/chunks.h"
#include "schedules/knobs.h"

/// The tiles of dots and of attention on a GPU.
namespace primfuse::gpu {

/// A dot as a batch of matrix products, whose results are contiguous along the columns if at all.
struct Matrices {
  /// The lines of `a` are the rows, and those of `b` the columns.
  struct Side {
    StepId step;  ///< What comes to shared memory: a load, or weights that are widened on their way.
    Axes lines, depth;
  };

  StepId dot;
  Side a, b;
  Axes batch;
};

Matrices matrices_of(const Kernel& kernel);

/// Whether they are halves of one type, or bytes with sums in i32.
bool suit_tensor_cores(DType a, DType b, DType sums);

struct AttentionSides {
  Matrices::Side queries, keys, values;
};

AttentionSides attention_sides(const Kernel& kernel);

/// What one block of a dot takes. All but `stages` are powers of two.
struct DotTile {
  int rows, columns;
  int depth;  ///< Of one turn.
  /// How the warps divide those three. Layers of warps that divide the depth add up their sums at the end.
  int warps_down, warps_across, warps_deep;
  int stages;  ///< The turns that shared memory holds.

  int threads() const { return warps_down * warps_across * warps_deep * warp_threads; }
};

/// The version's own chunks are those of the epilogue.
struct DotTiling {
  DotTile tile;
  Chunks a, b;                   ///< In which the operands come to shared memory.
  std::optional<int> sum_block;  ///< The terms that one accumulator takes, if they may be too many.
};

struct AttentionTiling {
  DotTiling sums;  ///< Of the second dot, whose depth is the keys. Its `a` is for the queries.
  Chunks keys;
  int head;  ///< The depth of the first dot, rounded up to a power of two.
};

/// A tiling, and what must be above 0 for it to be a good one.
template <typename Tiling>
struct Choice {
  std::vector<Dim> needs;
  Tiling tiling;
};

/// Largest first. The last suits any sizes, but a dot needs some depth. `wide` asks for chunks of 16 bytes.
std::vector<Choice<DotTiling>> dot_choices(const Kernel& kernel, const Knobs& knobs, bool wide);
std::vector<Choice<AttentionTiling>> attention_choices(const Kernel& kernel, const Knobs& knobs, bool wide);

}  // namespace primfuse::gpu
