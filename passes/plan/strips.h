#pragma once

#include <deque>

#include "passes/fusion/digits.h"
#include "passes/plan/pipeline.h"

namespace primfuse {

/// A smaller strip is too little work for a thread. A smaller tensor stays in cache without a chain.
inline constexpr int64_t least_strip_bytes = 8U << 10U;

/// A strip's links may take half of the cache. The other half is for the weights, which every strip reads.
inline int64_t strip_bytes(const TargetMachine& machine) { return machine.cache_bytes / 2; }

inline Dim bytes_of(const Node& node) { return element_count(node.type.shape) * byte_size(node.type.dtype); }

/// A kernel of a chain.
struct Member : BoundKernel {
  Axes strip_axes;  ///< The kernel's axis for each axis of the strips.

  /// The digit of the node's address along which each of `strip_axes` runs.
  std::vector<Digit> digits_in(NodeId node);
};
using Members = std::deque<Member>;

/// Whether a kernel writes the node as a dot's packed weights.
inline bool is_packed_result(const Fusion& fusion, NodeId node) {
  return fusion.layouts.contains(node) && !fusion.layouts.at(node).value;
}

/// Those of all its dots, from one strip to the next.
bool weights_stay_in_cache(const Members& members, const Fusion& fusion, const TargetMachine& machine);

/// Chooses how long a strip is, and rewrites each kernel to compute one strip.
BoundChain cut_into_strips(Members members, const Fusion& fusion, const TargetMachine& machine);

}  // namespace primfuse
