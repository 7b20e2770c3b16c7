#include "passes/fusion/fuse.h"

#include <algorithm>

#include "ir/found_dims.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// Whether the node is a result that its regions give a size, which a later check shows to be the port's.
/// They would write before that check.
bool may_outgrow(const Graph& graph, NodeId node, const Port& port) {
  if (!graph[node].is<Result>()) return false;
  const Op& op = graph[graph[node].operands[0]].op;
  const std::vector<AtomPtr> dims = dims_found_by(op);
  return has_found_extent(op, graph[node].as<Result>()->index) &&
         stage_of(element_count(port.type.shape)) < dims.front()->finding->stage;
}

/// Finds the node to store for each output.
Cuts cut_outputs(Fusion& fusion, OutputCounts counts) {
  Graph& graph = fusion.graph;
  Cuts cuts;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Port& port = graph.outputs()[i];
    NodeId node = beneath_reshapes(graph, port.node);
    if (i >= counts.stored && i < counts.stored + counts.in_place) continue;
    if (i < counts.stored) {
      // What lies elsewhere already needs a kernel that copies it.
      if (graph[node].is<Constant>() || graph[node].is<Input>() || is_in_place(graph[node]) ||
          cuts.reasons.contains(node) || may_outgrow(graph, node, port)) {
        node = graph.with_origin(graph[node].origin, [&] {
          return graph.add(Reshape{graph[node].type.shape}, {{Tensor(graph, node)}}).id();
        });
      }
      cuts.reasons[node] = is_an_output;
      fusion.outputs.push_back(node);
    } else if (const auto fails = graph[node].facts.uniform) {
      if (fails->as_integer()) throw Error(port.name);
    } else {
      cuts.store_alone(node, "the driver checks it");
      fusion.failures.try_emplace(node, port.name);
    }
  }
  return cuts;
}

/// Lowers every root, last first. A refusal adds a cut, which may change the best partition, so then the
/// round has failed. It still goes on, to find all its cuts at once.
bool lower_all(Fusion& fusion, Cuts& cuts, const TargetMachine& machine) {
  const Graph& graph = fusion.graph;
  Partition attempt = partition(graph, cuts, machine);
  const size_t known_cuts = cuts.alone.size();
  fusion.kernels.clear();
  for (NodeId root = graph.size() - 1; root >= 0;) {
    const bool is_root = attempt.stored.contains(root) && attempt.stored.at(root).root == root;
    try {
      if (is_root && element_count(graph[root].type.shape) != 0) {
        std::vector<BoundKernel> pieces = lower(graph, attempt, root);
        std::move(pieces.rbegin(), pieces.rend(), std::back_inserter(fusion.kernels));
      }
      --root;
    } catch (const Refusal& refusal) {  // The same root is tried again, with that node stored.
      invariant(refusal.node < root && !cuts.alone.contains(refusal.node), "each refusal makes a new cut");
      cuts.store_alone(refusal.node, refusal.reason);
      attempt.stored[refusal.node] = {refusal.node, refusal.reason};
    }
  }
  std::ranges::reverse(fusion.kernels);
  fusion.stored = std::move(attempt.stored);
  return cuts.alone.size() == known_cuts;
}

}  // namespace

Fusion fuse(Graph graph, Layouts layouts, const TargetMachine& machine, OutputCounts outputs,
            bool kernel_per_primitive) {
  Fusion fusion{std::move(graph), std::move(layouts)};
  Cuts cuts = cut_outputs(fusion, outputs);
  for (NodeId id = 0; id < fusion.graph.size(); ++id) {
    const Node& node = fusion.graph[id];
    const bool computes = !node.operands.empty() && !node.is<Reshape>() && !is_run_by_driver(node);
    if (kernel_per_primitive && (computes || cuts.reasons.contains(id)))
      cuts.store_alone(id, "fusion is off");
    if (cuts.reasons.contains(id)) fusion.wanted_whole.insert(id);
    if (!is_run_by_driver(node)) continue;
    for (const NodeId operand : node.operands)
      fusion.wanted_whole.insert(beneath_reshapes(fusion.graph, operand));
  }
  add_structural_cuts(fusion.graph, machine, cuts);
  while (!lower_all(fusion, cuts, machine)) {
  }
  for (BoundKernel& kernel : fusion.kernels) finish_kernel(kernel, fusion.layouts);
  return fusion;
}

std::map<NodeId, Link> links_of(const Fusion& fusion) {
  std::map<NodeId, std::vector<size_t>> users;
  for (size_t k = 0; k < fusion.kernels.size(); ++k) {
    for (const NodeId node : fusion.kernels[k].buffers) users[node].push_back(k);
  }
  std::map<NodeId, Link> links;
  for (const auto& [node, both] : users) {
    if (both.size() == 2 && !fusion.wanted_whole.contains(node) && fusion.kernels[both[0]].root == node)
      links[node] = {both[0], both[1]};
  }
  return links;
}

}  // namespace primfuse
