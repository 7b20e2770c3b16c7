#include <numeric>

#include "ir/prim.h"
#include "passes/fusion/stencil.h"
#include "passes/rewrites/graph_passes.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

Tensor any_out_of_range(const Tensor& indices, const Dim& extent) {
  const Tensor wide = prim::cast(indices, DType::i64);
  const auto bound = [&](const Dim& value) { return prim::full(wide.graph(), wide.shape(), value); };
  const Tensor below = prim::elementwise(ScalarOp::less_than, {wide, bound(-extent)});
  const Tensor above = prim::elementwise(ScalarOp::less_equal, {bound(extent), wide});
  Axes all(wide.rank());
  std::iota(all.begin(), all.end(), 0);
  return prim::reduce(ScalarOp::maximum, prim::elementwise(ScalarOp::bitwise_or, {below, above}), all);
}

}  // namespace

Graph guard_indices(const Graph& graph) {
  std::vector<std::pair<std::string, NodeId>> guards;
  Graph guarded = rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const Node& node = graph[id];
    if ((node.is<Gather>() && !node.as<Gather>()->clamps) || (node.is<Scatter>() && !is_in_place(node))) {
      const int axis = node.is<Gather>() ? node.as<Gather>()->axis : node.as<Scatter>()->axis;
      const std::string message = fmt::format("{}{}an index is out of range for axis {} of {}", node.origin,
                                              node.origin.empty() ? "" : ": ", axis, operands[0].type());
      const Dim extent = operands[0].dim(axis);
      if (repeated_edge(graph, node)) {
        into.constraints().require_at_most(min(operands[1].dim(0), 1), extent,
                                           "axis {} of {} has no edge to repeat", axis, operands[0].type());
      } else {
        guards.emplace_back(message, any_out_of_range(operands[1], extent).id());
      }
    }
    return into.add(node.op, operands);
  });
  for (const auto& [message, node] : guards) guarded.output(message, {guarded, node});
  return guarded;
}

}  // namespace primfuse
