#pragma once

#include <exception>
#include <string>
#include <variant>
#include <vector>

#include "passes/fusion/kernel.h"
#include "passes/fusion/partition.h"

namespace primfuse {

/// A kernel with its ties to the graph.
struct BoundKernel {
  Kernel kernel;
  std::vector<NodeId> buffers;  ///< The root's is the last.
  std::vector<Dim> sizes;       ///< The value of each of the kernel's sizes.
  NodeId root;

  /// The kernel's broadcast flag that has this value. It adds one if there is none.
  Dim flag_for(const Dim& value);
};

/// A node that cannot be computed within the kernel that needs it.
struct Refusal : std::exception {
  Refusal(NodeId refused, std::string why) : node(refused), reason(std::move(why)) {}

  NodeId node;
  std::string reason;
};

/// The kernel that computes `root` and the nodes that it stores in passing, or, for an assembled root, one
/// kernel for each piece and one for its updates. Dims are still the graph's: only broadcast flags are among
/// the sizes.
std::variant<std::vector<BoundKernel>, Refusal> lower(const Graph& graph, const Partition& partition,
                                                      NodeId root);

}  // namespace primfuse
