#pragma once

#include <map>
#include <set>

#include "passes/fusion/lower.h"

namespace primfuse {

inline constexpr int max_strip_rank = 4;

/// How a chain's work is cut. A strip is one coordinate of each of these axes but the last, and a run of
/// that.
struct Strips {
  Shape extents;
  Dim shortest;  ///< A shorter run would not repay a thread.
  Dim longest;
};

/// Variable i is a strip's first coordinate along axis i, and variable max_strip_rank is the length of its
/// run.
std::optional<int> strip_variable_of(const Dim& atom);

/// Kernels of which each reads what the one before stores, and nothing else does. A thread takes one strip
/// through them all, so the tensors between them exist only a strip at a time, in its cache.
struct BoundChain {
  Strips strips;
  std::vector<BoundKernel> kernels;  ///< For one strip.
  std::map<NodeId, Dim> links;       ///< The elements in a strip of each tensor between them.
};

/// Takes the kernels that are worth chaining out of `kernels`. Gives each chain under the root of its last
/// kernel, which is where it runs. The nodes of `wanted` must be stored whole.
std::multimap<NodeId, BoundChain> take_chains(const Graph& graph, const std::set<NodeId>& wanted,
                                              std::vector<BoundKernel>& kernels);

}  // namespace primfuse
