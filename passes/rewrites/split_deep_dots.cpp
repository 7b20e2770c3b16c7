#include "decomp/shapes.h"
#include "ir/prim.h"
#include "passes/rewrites/graph_passes.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// The first contracted axis of the weights that has several elements, or else the last.
int axis_to_cut(const Dot& dot, const Shape& weights) {
  int axis = dot.batch_rank;
  while (axis + 1 < dot.batch_rank + dot.contracted_rank && weights[axis] == 1) ++axis;
  return axis;
}

/// How many parts that axis is best cut into.
int64_t parts_of(const Graph& graph, const Uses& uses, const Node& node, const TargetMachine& machine) {
  constexpr int64_t rows_that_reuse_weights = 24;
  const auto* dot = node.as<Dot>();
  if (!dot || dot->contracted_rank == 0 || !is_real(node.type.dtype) ||
      !uses.is_own_constant(graph, node.operands[1]))
    return 1;
  const Shape& matrices = graph[node.operands[1]].type.shape;
  if (!constant_values(matrices) || element_count(subshape(matrices, 0, dot->batch_rank)) != 1) return 1;
  const Shape weights = subshape(matrices, dot->batch_rank, matrices.size());
  const int64_t depth = *element_count(subshape(weights, 0, dot->contracted_rank)).constant();
  const int64_t columns = *element_count(subshape(weights, dot->contracted_rank, weights.size())).constant();
  // The partial results are stored, so they must be small beside the operand.
  if (columns > depth || columns <= machine.dot_layout.padded_columns ||
      provably_at_most(element_count(node.type.shape), rows_that_reuse_weights * columns))
    return 1;
  const int64_t tile_bytes = depth * machine.dot_layout.padded_columns * byte_size(node.type.dtype);
  if (tile_bytes < machine.cache_bytes) return 1;
  const int64_t room = machine.cache_bytes / 2;
  return std::min((tile_bytes + room - 1) / room, *matrices[axis_to_cut(*dot, matrices)].constant());
}

}  // namespace

Graph split_deep_dots(const Graph& graph, const TargetMachine& machine) {
  const Uses uses(graph);
  return rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const int64_t parts = parts_of(graph, uses, graph[id], machine);
    if (parts == 1) return into.add(graph[id].op, operands);
    const Tensor a = operands[0], b = operands[1];
    const Dot& dot = *graph[id].as<Dot>();
    const int b_axis = axis_to_cut(dot, b.shape());
    const int axis = a.rank() - dot.contracted_rank + b_axis - dot.batch_rank;
    const int64_t extent = *b.dim(b_axis).constant();
    // Parts that start at whole cache lines are mostly equal, and so share a kernel.
    const int64_t unit = extent >= parts * machine.cache_line_bytes ? machine.cache_line_bytes : 1;
    const int64_t length = ((extent - 1) / (parts * unit) + 1) * unit;
    std::optional<Tensor> sum;
    for (int64_t begin = 0; begin < extent; begin += length) {
      const int64_t end = std::min(begin + length, extent);
      const Tensor part =
          prim::append(graph[id].op, {slice(a, {axis}, {begin}, {end}), slice(b, {b_axis}, {begin}, {end})});
      sum = sum ? prim::elementwise(ScalarOp::add, {*sum, part}) : part;
    }
    return *sum;
  });
}

}  // namespace primfuse
