#include "passes/fusion/fuse.h"

#include <algorithm>

#include "passes/fusion/finish_kernel.h"

namespace primfuse {
namespace {

/// Lowers every root, last first. Each refusal adds a cut, which may change what the other nodes should do,
/// so then there is no result; going on only finds more cuts for the next round.
std::optional<std::vector<BoundKernel>> lower_all(const Graph& graph, Partition& partition, Cuts& cuts) {
  std::vector<BoundKernel> kernels;
  bool refused = false;
  for (NodeId root = graph.size() - 1; root >= 0; --root) {
    const auto stored = partition.stored.find(root);
    if (stored == partition.stored.end() || stored->second.root != root) continue;
    if (element_count(graph[root].type.shape) == 0) continue;
    auto lowered = lower(graph, partition, root);
    while (const auto* refusal = std::get_if<Refusal>(&lowered)) {
      invariant(refusal->node < root && !cuts.alone.contains(refusal->node), "each refusal makes a new cut");
      refused = true;
      cuts.store_alone(refusal->node, refusal->reason);
      partition.stored[refusal->node] = {refusal->node, refusal->reason};
      lowered = lower(graph, partition, root);
    }
    auto& pieces = std::get<std::vector<BoundKernel>>(lowered);
    std::move(pieces.rbegin(), pieces.rend(), std::back_inserter(kernels));
  }
  std::ranges::reverse(kernels);
  return refused ? std::nullopt : std::optional(std::move(kernels));
}

}  // namespace

Fusion fuse(const Graph& graph, Cuts cuts) {
  add_structural_cuts(graph, cuts);
  while (true) {
    Partition attempt = partition(graph, cuts);
    auto kernels = lower_all(graph, attempt, cuts);
    if (!kernels) continue;
    Fusion fusion{std::move(*kernels), {}};
    for (BoundKernel& kernel : fusion.kernels) finish_kernel(graph, kernel);
    for (auto& [node, stored] : attempt.stored) fusion.reasons[node] = std::move(stored.reason);
    return fusion;
  }
}

}  // namespace primfuse
