// A region is traced in the graph around it, and its nodes are then copied to a graph of their own.

#include "ir/regions.h"

#include <algorithm>
#include <set>

#include "ir/evaluate.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Whether a region gains by its own copy of a node from outside: kernels look through views and widen
/// weights, and what is known of a value would be lost on an input.
bool is_copied(const Node& node) {
  const bool leaf = node.is<Constant>() || node.is<Full>() || node.is<Iota>();
  return leaf || is_view(node.op) || node.is<Composite>() || node.facts.data || node.facts.uniform ||
         node.facts.formulas || node.facts.widens_weights;
}

/// The nodes of a region, and the values from outside that they use.
struct Members {
  std::set<NodeId> inside, captured;
};

Members members_of(const Tensors& results, const std::function<bool(NodeId)>& belongs) {
  Members members;
  for (Tensors pending = results; !pending.empty();) {
    const Tensor next = pending.back();
    pending.pop_back();
    if (!belongs(next.id()) && !is_copied(next.node())) {
      members.captured.insert(next.id());
    } else if (members.inside.insert(next.id()).second) {
      for (const NodeId operand : next.node().operands) pending.emplace_back(next.graph(), operand);
    }
  }
  return members;
}

/// `outer` holds the traced nodes. The region's inputs stand for `parameters`, in order.
Region extract(const Graph& outer, const std::vector<NodeId>& parameters, const Members& members,
               const std::vector<NodeId>& results) {
  const auto region = std::make_shared<Graph>(Graph::region_within(outer));
  std::map<NodeId, Tensor> copies;
  for (const NodeId id : parameters) {
    copies.emplace(id, region->input(std::to_string(region->size()), outer[id].type));
  }
  for (const NodeId id : members.inside) {
    if (copies.contains(id)) continue;
    Node node = outer[id];
    for (NodeId& operand : node.operands) operand = copies.at(operand).id();
    copies.emplace(id, region->adopt(std::move(node)));
  }
  for (const NodeId id : results) region->output(std::to_string(region->outputs().size()), copies.at(id));
  return {region};
}

std::vector<NodeId> ids_of(const Tensors& tensors) {
  std::vector<NodeId> ids;
  for (const Tensor& tensor : tensors) ids.push_back(tensor.id());
  return ids;
}

Tensors add_region_op(Graph& graph, Op op, Tensors operands, const std::set<NodeId>& captured,
                      const std::vector<TensorType>& types) {
  for (const NodeId id : captured) operands.emplace_back(graph, id);
  const Tensor parent = graph.add(std::move(op), operands);
  Tensors results;
  for (const TensorType& type : types)
    results.push_back(graph.add(Result{static_cast<int>(results.size()), type}, {{parent}}));
  return results;
}

/// A branch as a region that takes only what it captures.
struct TracedBranch {
  Region region;
  std::vector<NodeId> captured;
};

TracedBranch trace_branch(Graph& graph, const Branch& branch) {
  const Graph::Trial trial(graph);
  const NodeId first = graph.size();
  const Tensors results = branch();
  const Members members = members_of(results, [&](NodeId id) { return id >= first; });
  const std::vector<NodeId> captured(members.captured.begin(), members.captured.end());
  return {extract(graph, captured, members, ids_of(results)), captured};
}

/// The type of a result of either branch. Each branch may know of equalities that hold only within it.
TensorType joined_type(Tensor condition, const Graph& then, const Graph& otherwise, size_t index) {
  const TensorType& a = then.outputs()[index].type;
  const TensorType& b = otherwise.outputs()[index].type;
  const auto decision = condition.data();
  const auto message = [&] {
    return fmt::format("result {} is {} in one branch and {} in the other", index + 1, a, b);
  };
  if (a.dtype != b.dtype || a.rank() != b.rank()) {
    fail("{}; {}", message(),
         decision ? "decide the condition by pinning or bounding its dims with --dim"
                  : "decide the condition by giving the inputs behind it with --const");
  }
  TensorType type = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const Dim& x = a.shape[axis];
    const Dim& y = b.shape[axis];
    if (otherwise.constraints().canonical(x) == y) continue;
    if (then.constraints().canonical(y) == x) {
      type.shape[axis] = y;
    } else if (decision) {
      type.shape[axis] = decision->front() * x + (1 - decision->front()) * y;
    } else {
      condition.graph().constraints().require(
          Constraint::Kind::equal, x, y, [&] { return message() + ", but a shape cannot depend on data"; });
    }
  }
  return type;
}

/// An input of a body while it is traced. No name of a model starts like its label.
Tensor placeholder(Graph& graph, const TensorType& type) {
  return graph.add(Input{fmt::format("{}{}", '\0', graph.size()), type});
}

void check_carried(const Tensors& initial, const Tensors& results) {
  if (results.size() < initial.size())
    fail("the body must give the {} carried values, got {}", initial.size(), results.size());
  for (size_t i = 0; i < initial.size(); ++i) {
    const Tensor& before = initial[i];
    const Tensor& after = results[i];
    const auto message = [&] {
      return fmt::format("a carried value must keep its type, but {} becomes {}", before.type(),
                         after.type());
    };
    if (before.dtype() != after.dtype() || before.rank() != after.rank()) fail("{}", message());
    for (int axis = 0; axis < before.rank(); ++axis) {
      const Dim growth = after.dim(axis) - before.dim(axis);
      if (growth != 0 && provably_at_most(0, growth)) fail("{}", message());
      before.graph().constraints().require(Constraint::Kind::equal, before.dim(axis), after.dim(axis),
                                           message);
    }
  }
}

/// Whether running the node may end in an error.
bool may_fail(const Node& node) {
  return node.is<Gather>() || node.is<Scatter>() || node.is<Composite>() || !regions_of(node.op).empty();
}

/// For each node, whether it is one from `first` on that `stays` in a loop, or depends on such a one.
std::vector<bool> nodes_within(const Graph& graph, NodeId first,
                               const std::function<bool(const Node&)>& stays) {
  std::vector<bool> within(graph.size());
  for (NodeId id = first; id < graph.size(); ++id) {
    within[id] = stays(graph[id]) ||
                 std::ranges::any_of(graph[id].operands, [&](NodeId operand) { return within[operand]; });
  }
  return within;
}

}  // namespace

Tensors if_else(Tensor condition, const Branch& then, const Branch& otherwise) {
  if (condition.dtype() != DType::boolean || element_count(condition.shape()) != 1)
    fail("a condition must be one bool, got {}", condition.type());
  if (const auto known = constant_value(condition)) return known->at(0).as_integer() ? then() : otherwise();

  Graph& graph = condition.graph();
  const TracedBranch a = trace_branch(graph, then);
  const TracedBranch b = trace_branch(graph, otherwise);
  const size_t count = a.region.graph->outputs().size();
  if (count != b.region.graph->outputs().size())
    fail("one branch gives {} results and the other {}", count, b.region.graph->outputs().size());
  std::vector<TensorType> types;
  for (size_t i = 0; i < count; ++i)
    types.push_back(joined_type(condition, *a.region.graph, *b.region.graph, i));
  Tensors operands = {condition};
  for (const NodeId id : concatenated(a.captured, b.captured)) operands.emplace_back(graph, id);
  return add_region_op(graph, If{a.region, b.region}, operands, {}, types);
}

Tensors loop(Graph& graph, const LoopControl& control, const Tensors& initial, const Tensors& sliced,
             const Body& body) {
  if (!control.trips && (!control.condition || control.reversed || !sliced.empty()))
    fail("a loop needs a trip count, unless it has a condition and no slices and runs forwards");
  for (const Tensor& x : sliced) {
    graph.constraints().require_equal(x.dim(0), *control.trips, "{} needs one slice for each iteration",
                                      x.type());
  }
  std::optional<Graph::Trial> trial(graph);
  const size_t checks_before = graph.constraints().checks().size();
  const NodeId first = graph.size();
  Iteration iteration{placeholder(graph, {DType::i64, {}})};
  for (const Tensor& x : initial) iteration.carried.push_back(placeholder(graph, x.type()));
  for (const Tensor& x : sliced)
    iteration.slices.push_back(placeholder(graph, {x.dtype(), subshape(x.shape(), 1, x.rank())}));
  const Tensors parameters =
      concatenated(concatenated({iteration.index}, iteration.carried), iteration.slices);
  const Tensors results = body(iteration);
  check_carried(initial, results);

  std::vector<TensorType> types;
  for (const Tensor& result : results) {
    types.push_back(result.type());
    if (types.size() <= initial.size()) continue;
    if (control.condition)
      fail("a loop that may stop early cannot stack values: their shape depends on data");
    types.back().shape.insert(types.back().shape.begin(), *control.trips);
  }
  // A body that may never run keeps its own checks, and whatever could fail or rely on them.
  const bool may_skip = control.condition || !provably_at_most(1, *control.trips);
  const bool has_own_checks = may_skip && graph.constraints().checks().size() > checks_before;
  const std::vector<bool> within = nodes_within(graph, first, [&](const Node& node) {
    return node.is<Input>() || has_own_checks || (may_skip && may_fail(node));
  });
  const Members members = members_of(results, [&](NodeId id) { return within[id]; });
  const std::vector<NodeId> inputs =
      concatenated(ids_of(parameters), {members.captured.begin(), members.captured.end()});
  const Loop op{extract(graph, inputs, members, ids_of(results)), control, static_cast<int>(initial.size()),
                static_cast<int>(sliced.size())};
  if (!has_own_checks) trial->keep();
  trial.reset();
  return add_region_op(graph, op, concatenated(initial, sliced), members.captured, types);
}

std::vector<const Graph*> regions_of(const Op& op) {
  if (const auto* branches = std::get_if<If>(&op))
    return {branches->then.graph.get(), branches->otherwise.graph.get()};
  if (const auto* repeated = std::get_if<Loop>(&op)) return {repeated->body.graph.get()};
  return {};
}

}  // namespace primfuse
