// Rewrites that let more of a graph become one stencil.

#include <algorithm>
#include <map>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/reductions.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "passes/fusion/stencil.h"
#include "passes/rewrites/graph_passes.h"

namespace primfuse {
namespace {

/// More steps would widen the halos, for little less traffic.
constexpr int fused_steps = 4;
/// So many steps of this size still fit in one kernel.
constexpr int most_nodes_in_step = 40;

/// As a boundary condition does. The step before would then be stored, or computed again for that line.
bool takes_one_line(const Graph& graph, const Node& node) {
  for (int axis = 0; node.is<Slice>() && axis < node.type.rank(); ++axis) {
    if (node.type.shape[axis] == 1 &&
        !provably_at_most(graph[node.operands[0]].type.shape[axis], most_shared_copies))
      return true;
  }
  return false;
}

bool is_stencil_loop(const Node& node) {
  const auto* op = node.as<Loop>();
  if (!op || !op->control.trips || op->control.condition || op->control.reversed || op->sliced > 0 ||
      !op->found.empty())
    return false;
  const Graph& body = *op->body.graph;
  if (op->carried == 0 || std::ssize(body.outputs()) > op->carried) return false;
  int nodes = 0;
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& each = body[id];
    if (each.operands.empty() && !each.is<Draw>()) continue;
    const bool fuses =
        is_pointwise(each.op) || is_view(each.op) || each.is<Pad>() || repeated_edge(body, each);
    if (!fuses || each.is<Window>() || takes_one_line(body, each) || ++nodes > most_nodes_in_step)
      return false;
  }
  return is_stencil(body, body.outputs()[0].node, [&](NodeId id) { return body[id].is<Input>(); });
}

/// Appends one iteration to the graph of `inputs`, and gives the next carried values.
Tensors iteration_of(const Graph& body, const Tensors& inputs) {
  Graph& into = inputs[0].graph();
  for (const Constraint& check : body.constraints().checks_beyond(into.constraints().checks()))
    into.with_origin(
        "", [&] { into.constraints().require(check.kind, check.a, check.b, [&] { return check.message; }); });
  std::map<NodeId, Tensor> values;
  for (size_t i = 0; i < inputs.size(); ++i) values.emplace(body.inputs()[i].node, inputs[i]);
  for (NodeId id = 0; id < body.size(); ++id) {
    if (values.contains(id)) continue;
    Tensors operands;
    for (const NodeId operand : body[id].operands) operands.push_back(values.at(operand));
    values.emplace(id, into.with_origin(body[id].origin, [&] { return into.add(body[id].op, operands); }));
  }
  Tensors results;
  for (const Port& port : body.outputs()) results.push_back(values.at(port.node));
  return results;
}

Tensors unrolled(const Loop& op, const Tensors& operands) {
  Graph& graph = operands[0].graph();
  const Tensors captured(operands.begin() + op.carried, operands.end());
  const auto steps = [&](Tensors carried, Tensor first, int64_t count) {
    for (int64_t i = 0; i < count; ++i)
      carried = iteration_of(*op.body.graph, concatenated(concatenated({first + i}, carried), captured));
    return carried;
  };
  const auto repeated = [&](const Tensors& initial, const Dim& first, const Dim& trips, int64_t count) {
    if (const auto known = trips.constant(); known && *known * count <= fused_steps)
      return steps(initial, full(graph, {}, first, DType::i64), *known * count);
    return loop(graph, {.trips = trips}, initial, {},
                [&](const Iteration& at) { return steps(at.carried, at.index * count + first, count); });
  };
  const Dim trips = max(*op.control.trips, 0), rounds = floor_div(trips, fused_steps);
  const Tensors most = repeated({operands.begin(), operands.begin() + op.carried}, 0, rounds, fused_steps);
  return repeated(most, rounds * fused_steps, trips - rounds * fused_steps, 1);
}

}  // namespace

Graph filters_as_sums(const Graph& graph) {
  return rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const Node& node = graph[id];
    const auto* dot = node.as<Dot>();
    if (!dot || dot->contracted_rank == 0 || dot->accumulator ||
        compute_type(node.type.dtype) != node.type.dtype || !reads_narrow_windows(graph, node.operands[0]))
      return into.add(node.op, operands);
    const Tensor patches = operands[0];
    const int first = patches.rank() - dot->contracted_rank;
    const Shape taps = subshape(patches.shape(), first, patches.rank());
    if (element_count(operands[1].shape()) != element_count(taps) ||
        !provably_at_most(element_count(taps), most_stencil_taps) || !constant_values(taps))
      return into.add(node.op, operands);
    return prim::reshape(
        sum(patches * prim::reshape(operands[1], taps), axis_run(first, dot->contracted_rank)),
        node.type.shape);
  });
}

Graph unroll_stencil_loops(Graph graph) {
  std::map<NodeId, Tensors> results;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_stencil_loop(graph[id])) results[id];
  }
  if (results.empty()) return graph;
  return rebuild(graph, [&](Graph& into, NodeId id, const Tensors& operands) {
    const Node& node = graph[id];
    if (results.contains(id)) return (results[id] = unrolled(*node.as<Loop>(), operands))[0];
    const auto* result = node.as<Result>();
    return result && results.contains(node.operands[0]) ? results[node.operands[0]][result->index]
                                                        : into.add(node.op, operands);
  });
}

}  // namespace primfuse
