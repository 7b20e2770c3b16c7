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

}  // namespace primfuse
