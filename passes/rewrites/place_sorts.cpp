#include "decomp/elementwise.h"
#include "decomp/indexing.h"
#include "decomp/indexing/positions.h"
#include "ir/prim.h"
#include "passes/rewrites/graph_passes.h"

namespace primfuse {

Graph place_sorts(const Graph& graph, bool in_kernels) {
  return rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const Op& op = graph[id].op;
    if (!graph[id].is<Sort>() || (operands.size() == 2) == in_kernels) return into.add(op, operands);
    const Tensor keys = operands[0];
    return in_kernels ? prim::append(op, {keys, broadcast_to(coordinates(keys, -1), keys.shape())})
                      : gather_elements(operands[1], prim::append(op, {keys}), -1);
  });
}

Graph sort_updates(const Graph& graph, int few) {
  return rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const auto* op = graph[id].as<Scatter>();
    if (!op || operands[1].dim(0).constant().value_or(max_extent) <= few)
      return into.add(graph[id].op, operands);
    const Tensor given = cast(operands[1], DType::i64), from_end = given + operands[0].dim(op->axis);
    const Tensor order = prim::sort(cast(where(given < 0, from_end, given), DType::u32), given.dim(0));
    const Tensor indices = prim::gather(operands[1], order, 0),
                 updates = prim::gather(operands[2], order, op->axis);
    return prim::append(*op, {operands[0], indices, updates});
  });
}

}  // namespace primfuse
