#pragma once

#include <cstdint>

namespace primfuse {

/// How a reduction groups its terms along its first dimension. This, and never the schedule or the thread
/// count, decides the bits of a result.
struct ReductionLayout {
  static constexpr int one_block = INT32_MAX;  ///< For `block`: one partial result takes all dimensions.

  int lanes = 1;    ///< Partial results that end in a tree. A power of two.
  int vectors = 1;  ///< Sets of lanes that take turns, to hide latency.
  /// Partial results start afresh after this many terms, so that long sums do not drift. A multiple of
  /// lanes * vectors, or 0 for never.
  int block = 0;
  /// The last terms are read as one whole set of lanes that ends at the end, which needs an extent of at
  /// least `lanes`. Otherwise each lane's index is clamped.
  bool shift_tail = true;
  /// Neighbouring terms that a lane takes in one step: 1, or 4 for ARM's dot product of bytes.
  int run = 1;
};

}  // namespace primfuse
