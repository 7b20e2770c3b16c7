#pragma once

#include <map>
#include <string>
#include <vector>

#include "passes/fusion/lower.h"

namespace primfuse {

struct Fusion {
  std::vector<BoundKernel> kernels;       ///< Finished, and in the order that they run.
  std::map<NodeId, std::string> reasons;  ///< Why each stored node is stored.
};

/// Covers a graph of primitives with kernels, so that at least the nodes of `cuts` are stored.
Fusion fuse(const Graph& graph, Cuts cuts);

}  // namespace primfuse
