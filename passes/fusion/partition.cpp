#include "passes/fusion/partition.h"

#include <algorithm>

#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

bool is_pointwise(const Node& node) {
  return node.is<Elementwise>() || node.is<Cast>() || node.is<Bitcast>();
}

void cut(const Graph& graph, NodeId id, std::string reason, Cuts& cuts) {
  if (!is_given(graph[id])) cuts.store_alone(id, std::move(reason));
}

/// A dot reads views of stored tensors. Where a reshape merges axes that a transpose has parted, as when
/// attention joins its heads, the producer stores the merged form, so that the dot has one contracted axis.
NodeId stored_dot_operand(const Graph& graph, NodeId operand) {
  const NodeId base = beneath_views(graph, operand);
  if (is_given(graph[base])) return base;
  for (NodeId id = operand; id != base; id = graph[id].operands[0]) {
    const Node& below = graph[graph[id].operands[0]];
    if (graph[id].is<Reshape>() && below.is<Transpose>() && graph[id].type.rank() < below.type.rank())
      return id;
  }
  return base;
}

void cut_operands(const Graph& graph, Cuts& cuts) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Dot>()) {
      for (const NodeId operand : node.operands) {
        cut(graph, stored_dot_operand(graph, operand), "a dot reads each element many times", cuts);
      }
    } else if (node.is<Gather>()) {
      cut(graph, beneath_views(graph, node.operands[0]), "a gather reads it at any index", cuts);
    } else if (node.is<Window>()) {
      cut(graph, beneath_views(graph, id), "windows read its elements several times", cuts);
    } else if (node.is<Scan>() || node.is<Scatter>()) {
      cut(graph, id, "it is updated in place", cuts);
    } else if (is_run_by_driver(node)) {
      for (const NodeId operand : node.operands) {
        cut(graph, beneath_reshapes(graph, operand), fmt::format("{} reads it from memory", name_of(node.op)),
            cuts);
      }
    } else if (is_assembled(graph, node)) {
      cut(graph, id, "each of its pieces has a kernel of its own", cuts);
    }
  }
}

/// x * expand(exp(b)) would compute exp for each element of x, so exp(b) is stored. A row's statistic, such
/// as rsqrt(variance), is exempt: its kernel computes it once a row.
void cut_costly_broadcasts(const Graph& graph, Cuts& cuts) {
  std::vector<bool> costly(graph.size());
  std::vector<bool> statistic(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Expand>()) {
      const NodeId source = node.operands[0];
      if (costly[source] && !statistic[source] && element_count(graph[source].type.shape) != 1) {
        cut(graph, beneath_views(graph, source), "a broadcast would repeat costly math", cuts);
      }
      continue;
    }
    statistic[id] = node.is<Reduce>();
    if (cuts.alone.contains(id) || !(is_pointwise(node) || is_view(node.op))) continue;
    costly[id] = is_pointwise(node) && !is_cheap(node);
    for (const NodeId operand : node.operands) {
      costly[id] = costly[id] || costly[operand];
      statistic[id] = statistic[id] || statistic[operand];
    }
    if (cuts.reasons.contains(id)) costly[id] = false;
  }
}

/// Stores the end of each dot's epilogue. Where two dots meet, the later takes what follows.
void cut_epilogues(const Graph& graph, Cuts& cuts) {
  Uses uses(graph);
  for (NodeId dot = graph.size() - 1; dot >= 0; --dot) {
    if (!graph[dot].is<Dot>()) continue;
    bool transposed = false;
    const auto role_of = [&](NodeId id, bool alone) -> Uses::Role {
      const Node& node = graph[id];
      const bool stored = cuts.reasons.contains(id);
      // The next kernel reads through a transpose for free. So an epilogue goes past one only to save a copy.
      transposed = transposed || node.is<Transpose>();
      return {.joins = is_pointwise(node) || node.is<Reshape>() ||
                       (alone && (node.is<Transpose>() || node.is<Pad>())),
              .may_be_last = stored || (!transposed && !node.is<Reshape>()),
              .must_be_last = stored};
    };
    cuts.store_alone(uses.take_epilogue(dot, role_of).back(),
                     "only pointwise ops on all of its result follow a dot");
  }
}

/// For each node, whether computing it again is cheaper than storing it: views, widened halves, and
/// cheap functions of the coordinates.
std::vector<bool> free_to_repeat(const Graph& graph) {
  std::vector<bool> generated(graph.size());
  std::vector<bool> free(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool cheap = is_view(node.op) || is_cheap(node);
    generated[id] = node.is<Full>() || node.is<Iota>() ||
                    (cheap && std::ranges::all_of(node.operands, [&](NodeId x) { return generated[x]; }));
    free[id] =
        generated[id] || is_view(node.op) || (node.is<Cast>() && is_half(graph[node.operands[0]].type.dtype));
  }
  return free;
}

}  // namespace

bool is_cheap(const Node& node) {
  const auto* scalar = node.as<Elementwise>();
  return is_pointwise(node) && (!scalar || info(scalar->op).cost == Cost::cheap);
}

NodeId beneath_reshapes(const Graph& graph, NodeId id) {
  while (graph[id].is<Reshape>()) id = graph[id].operands[0];
  return id;
}

void add_structural_cuts(const Graph& graph, Cuts& cuts) {
  cut_operands(graph, cuts);
  cut_costly_broadcasts(graph, cuts);
  cut_epilogues(graph, cuts);
}

Partition partition(const Graph& graph, const Cuts& cuts) {
  const std::vector<bool> free = free_to_repeat(graph);
  Partition result;
  std::vector<std::set<NodeId>> kernels(graph.size());  // The roots whose kernels need each node.
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    std::set<NodeId> needing = std::move(kernels[id]);
    const auto forced = cuts.reasons.find(id);
    if (is_given(node) || (needing.empty() && forced == cuts.reasons.end())) continue;

    if (forced != cuts.reasons.end() || (needing.size() > 1 && !free[id])) {
      // The first kernel that needs the node stores it in passing, for those that run later.
      const bool in_passing = !needing.empty() && !cuts.alone.contains(id) && !is_view(node.op);
      const NodeId root = in_passing ? *needing.begin() : id;
      result.stored[id] = {root, forced != cuts.reasons.end() ? forced->second : "several kernels use it"};
      if (in_passing) result.in_passing.emplace_hint(result.in_passing.lower_bound(root), root, id);
      needing = {root};
    }
    if (node.is<Dot>()) result.roots_with_dots.insert(needing.begin(), needing.end());
    for (const NodeId operand : node.operands) kernels[operand].insert(needing.begin(), needing.end());
  }
  return result;
}

}  // namespace primfuse
