#pragma once

#include <numeric>
#include <set>
#include <vector>

#include "passes/fusion/kernel.h"

/// Which accesses of a GPU's thread can be wide, and what that asks of the sizes and the addresses.
namespace primfuse::gpu {

inline constexpr int warp_threads = 32;
inline constexpr int widest_access = 16;
inline constexpr int most_lanes = 8;

/// A chunk is `lanes` neighbours along `axis`, which one thread holds.
struct Chunks {
  struct Multiple {
    Dim size;
    int of;
  };

  std::optional<int> axis;
  int lanes = 1;
  /// Short axes of which the thread has every coordinate, such as the pieces of a stack. Where they lie
  /// between the lanes in memory, a wide access covers them too.
  Axes within;
  /// These take several elements at once, so their addresses must be aligned.
  std::set<StepId> wide_loads;
  std::set<int> wide_stores;
  std::vector<Multiple> multiples;  ///< That must hold, if the version is to run.

  bool is_wide() const { return !wide_loads.empty() || !wide_stores.empty(); }
  /// The elements of a chunk that lie side by side at a wide address.
  int run(const Affine& address) const {
    return lanes * static_cast<int>(*address.strides[*axis].constant());
  }
  /// Those that one access takes.
  int at_once(const Affine& address, DType dtype) const {
    return std::gcd(run(address), widest_access / byte_size(dtype));
  }
};

/// Whether neighbours along the axis are neighbours in the memory that the step loads.
bool is_contiguous(const Step& step, int axis);

/// Chunks whose accesses take up to 16 bytes, if any access can be wide. For an epilogue, loads along reduced
/// axes do not count.
std::optional<Chunks> wide_chunks(const Kernel& kernel, int axis, const Axes& within, bool for_epilogue);

/// Whether a dot's operand can come to shared memory as it lies. Any other is computed in registers.
bool is_copied(const Step& operand);

/// How a dot's operand comes to shared memory: along the last of its `lines` or else along `depth`, and in
/// chunks of 16 bytes if that is `wanted` and may be. Bytes and what is computed always go along the depth.
Chunks staged_chunks(const Kernel& kernel, StepId operand, const Axes& lines, int depth, bool wanted);

}  // namespace primfuse::gpu
