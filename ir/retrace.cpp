// The frame of a pass that also rewrites what is within regions.

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/regions.h"

namespace primfuse {
namespace {

/// Positions among the results of a region.
using Wanted = std::vector<int>;

std::vector<NodeId> roots_of(const Graph& graph, const Wanted& wanted) {
  std::vector<NodeId> roots;
  for (const int position : wanted) roots.push_back(graph.outputs()[position].node);
  return roots;
}

/// For each input, whether a wanted output needs it.
std::vector<bool> inputs_read(const Graph& graph, const Wanted& wanted) {
  const std::vector<NodeId> roots = roots_of(graph, wanted);
  const std::vector<bool> live = live_nodes(graph, roots);
  std::set<NodeId> used(roots.begin(), roots.end());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (live[id]) used.insert(graph[id].operands.begin(), graph[id].operands.end());
  }
  std::vector<bool> read;
  for (const Port& port : graph.inputs()) read.push_back(used.contains(port.node));
  return read;
}

class Retracer {
 public:
  Retracer(Graph& into, const DeepRewrite& rewrite) : into_(into), rewrite_(rewrite) {}

  /// The wanted outputs of `from`. Without `arguments`, its inputs become inputs of the new graph.
  Tensors run(const Graph& from, const std::optional<Tensors>& arguments, const Wanted& wanted) {
    const std::vector<NodeId> roots = roots_of(from, wanted);
    const std::vector<bool> live = live_nodes(from, roots);
    std::map<NodeId, std::map<int, NodeId>> used_results;
    for (NodeId id = 0; id < from.size(); ++id) {
      if (const auto* result = from[id].as<Result>(); result && live[id])
        used_results[from[id].operands[0]][result->index] = id;
    }

    std::vector<std::optional<Tensor>> values(from.size());
    for (size_t i = 0; arguments && i < arguments->size(); ++i)
      values[from.inputs()[i].node] = (*arguments)[i];
    for (NodeId id = 0; id < from.size(); ++id) {
      if (!live[id] || values[id]) continue;
      const Node& node = from[id];
      Tensors operands;
      for (const NodeId operand : node.operands) operands.push_back(*values[operand]);
      into_.with_origin(node.origin, [&] {
        if (regions_of(node.op).empty()) {
          const auto* input = node.as<Input>();
          values[id] = input ? into_.input(input->label, input->type) : rewrite_(into_, from, id, operands);
          return;
        }
        const std::map<int, Tensor> results = retrace(from, node, operands, used_results[id]);
        for (const auto& [position, user] : used_results[id]) values[user] = results.at(position);
      });
    }
    Tensors results;
    for (const NodeId root : roots) results.push_back(*values[root]);
    return results;
  }

 private:
  Tensors run_region(const Graph& outer, const Region& region, const Tensors& arguments,
                     const Wanted& wanted) {
    into_.with_origin("", [&] {
      for (const Constraint& check : region.graph->constraints().checks_beyond(outer.constraints().checks()))
        into_.constraints().require(check.kind, check.a, check.b, [&] { return check.message; });
    });
    return run(*region.graph, arguments, wanted);
  }

  std::map<int, Tensor> retrace(const Graph& from, const Node& node, const Tensors& operands,
                                const std::map<int, NodeId>& used) {
    const auto* repeated = node.as<Loop>();
    Wanted wanted(repeated ? repeated->carried : 0);
    std::iota(wanted.begin(), wanted.end(), 0);
    for (const auto& [position, user] : used) {
      if (std::ranges::count(wanted, position) == 0) wanted.push_back(position);
    }
    const Tensors traced = repeated ? retrace(from, *repeated, operands, wanted)
                                    : retrace(from, *node.as<If>(), operands, wanted);
    std::map<int, Tensor> results;
    for (size_t i = 0; i < wanted.size(); ++i) results.emplace(wanted[i], traced[i]);
    return results;
  }

  Tensors retrace(const Graph& from, const If& op, const Tensors& operands, const Wanted& wanted) {
    const auto middle = operands.begin() + 1 + std::ssize(op.then.graph->inputs());
    return if_else(
        operands[0], [&] { return run_region(from, op.then, {operands.begin() + 1, middle}, wanted); },
        [&] { return run_region(from, op.otherwise, {middle, operands.end()}, wanted); }, &op);
  }

  Tensors retrace(const Graph& from, const Loop& op, const Tensors& operands, const Wanted& wanted) {
    const auto sliced = operands.begin() + op.carried;
    const Tensors captured(sliced + op.sliced, operands.end());
    // A gradient's loop is given the history of all carried values, and may need little of it.
    const std::vector<bool> is_read = inputs_read(*op.body.graph, wanted);
    Tensors still_sliced;
    for (int i = 0; i < op.sliced; ++i) {
      if (is_read[1 + op.carried + i]) still_sliced.push_back(sliced[i]);
    }
    Loop earlier = op;
    earlier.sliced = static_cast<int>(still_sliced.size());
    const Body body = [&](const Iteration& at) {
      Tensors own = concatenated({at.index}, at.carried);
      auto next = at.slices.begin();
      for (int i = 0; i < op.sliced; ++i) own.push_back(is_read[own.size()] ? *next++ : at.index);
      return run_region(from, op.body, concatenated(own, captured), wanted);
    };
    return loop(into_, op.control, {operands.begin(), sliced}, still_sliced, body, &earlier);
  }

  Graph& into_;
  const DeepRewrite& rewrite_;
};

}  // namespace

Graph rebuild_with_regions(const Graph& graph, const DeepRewrite& rewrite) {
  Graph result = Graph::empty_like(graph);
  Wanted all(graph.outputs().size());
  std::iota(all.begin(), all.end(), 0);
  const Tensors outputs = Retracer(result, rewrite).run(graph, std::nullopt, all);
  for (size_t i = 0; i < outputs.size(); ++i) result.output(graph.outputs()[i].name, outputs[i]);
  return result;
}

}  // namespace primfuse
