// A region is traced in the graph around it, and its nodes are then copied to a graph of their own.

#include "ir/regions.h"

#include <algorithm>
#include <set>

#include "ir/evaluate.h"
#include "ir/found_dims.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Whether a region gains by its own copy of a node from outside: kernels look through views and widen
/// weights, and what is known of a value would be lost on an input. But a gradient would miss the copy of a
/// variable, which may be any real from before the region's `first` node.
bool is_copied(const Tensor& x, NodeId first) {
  const Node& node = x.node();
  if (x.graph().is_differentiable() && x.id() < first && !node.is<Composite>() && is_real(x.dtype()))
    return false;
  const bool leaf = node.is<Constant>() || node.is<Full>() || node.is<Iota>();
  return leaf || is_view(node.op) || node.is<Composite>() || node.facts.data || node.facts.uniform ||
         node.facts.formulas || node.facts.widens_weights;
}

std::vector<NodeId> needed_by(const Node& node) {
  return concatenated(node.operands, node.derivative_sources);
}

/// The nodes of a region, and the values from outside that they use.
struct Members {
  std::set<NodeId> inside, captured;
};

/// The nodes from `first` on that define found dims.
Tensors finders_from(Graph& graph, NodeId first) {
  Tensors finders;
  for (NodeId id = first; id < graph.size(); ++id) {
    if (defines_dims(graph, id)) finders.emplace_back(graph, id);
  }
  return finders;
}

Members members_of(const Tensors& roots, NodeId first, const std::function<bool(NodeId)>& belongs) {
  Members members;
  for (Tensors pending = roots; !pending.empty();) {
    const Tensor next = pending.back();
    pending.pop_back();
    if (!belongs(next.id()) && !is_copied(next, first)) {
      members.captured.insert(next.id());
    } else if (members.inside.insert(next.id()).second) {
      for (const NodeId id : needed_by(next.node())) pending.emplace_back(next.graph(), id);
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
    copies.emplace(id, region->adopt(renumbered(outer[id], [&](NodeId x) { return copies.at(x).id(); })));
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
                      std::vector<TensorType> types, const FoundExtents& found) {
  for (const auto& [result, axis, dim] : found) types[result].shape[axis] = Dim::of(dim);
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
  Graph::Trial trial(graph);
  const NodeId first = graph.size();
  const Tensors results = branch();
  trial.keep_dim_names();
  const Members members = members_of(concatenated(results, finders_from(graph, first)), first,
                                     [&](NodeId id) { return id >= first; });
  const std::vector<NodeId> captured(members.captured.begin(), members.captured.end());
  return {extract(graph, captured, members, ids_of(results)), captured};
}

bool has_extent(const FoundExtents& found, size_t value, int axis) {
  return std::ranges::any_of(found, [&](const FoundExtent& each) {
    return each.value == static_cast<int>(value) && each.axis == axis;
  });
}

/// Whether the two are equal where all dims have one ordinary size, as n and broadcast(n, m) are. A model
/// most likely means them to be equal, so a check serves it better than a found dim.
bool are_alike(const Dim& a, const Dim& b) {
  static constexpr int64_t ordinary_size = 64;
  const auto sized = [](const Dim& atom) {
    return atom.atom()->kind == Atom::Kind::symbol ? std::optional<Dim>(ordinary_size) : std::nullopt;
  };
  return !provably_different(a, b) && substitute(a, sized) == substitute(b, sized);
}

bool comes_of_broadcasting(const Dim& dim) {
  bool found = false;
  substitute(dim, [&](const Dim& atom) {
    found = found || atom.atom()->kind == Atom::Kind::broadcast;
    return std::nullopt;
  });
  return found;
}

/// The type of a result of either branch. Each branch may know of equalities that hold only within it.
/// The dims up to `outer_stage` are there before the branches run. Without one, no new dim is found.
TensorType joined_type(Tensor condition, If& op, size_t index, std::optional<int> outer_stage) {
  const Graph &then = *op.then.graph, &otherwise = *op.otherwise.graph;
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
    if (has_extent(op.found, index, axis) || otherwise.constraints().canonical(x) == y) continue;
    const bool is_found_within = outer_stage && stage_of({x, y}) > *outer_stage;
    if (then.constraints().canonical(y) == x) {
      type.shape[axis] = y;
    } else if (decision && !is_found_within) {
      type.shape[axis] = decision->front() * x + (1 - decision->front()) * y;
    } else if (!outer_stage || (!is_found_within && are_alike(x, y) && comes_of_broadcasting(x + y))) {
      condition.graph().constraints().require(Constraint::Kind::equal, x, y, message);
    } else {
      op.found.push_back(
          {static_cast<int>(index), axis, condition.graph().new_found_dim(0, bound_at_entry(max(x, y)))});
    }
  }
  return type;
}

/// For a branch that takes the place of its If.
void define_found_dims(const FoundExtents& found, const Tensors& results) {
  for (const auto& [result, axis, dim] : found) {
    Graph& graph = results[result].graph();
    const Dim extent = results[result].dim(axis);
    graph.add(Find{dim}, {{prim::full(graph, {}, extent)}});
    graph.constraints().require_equal(Dim::of(dim), extent, "{} is {}", dim->name, extent);
  }
}

/// An input of a body while it is traced. No name of a model starts like its label.
Tensor placeholder(Graph& graph, const TensorType& type) {
  return graph.add(Input{fmt::format("{}{}", '\0', graph.size()), type});
}

void check_carried_ranks(const Tensors& initial, const Tensors& results) {
  if (results.size() < initial.size())
    fail("the body must give the {} carried values, got {}", initial.size(), results.size());
  for (size_t i = 0; i < initial.size(); ++i) {
    if (initial[i].dtype() == results[i].dtype() && initial[i].rank() == results[i].rank()) continue;
    fail("a carried value must keep its dtype and rank, but {} becomes {}", initial[i].type(),
         results[i].type());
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
    within[id] =
        stays(graph[id]) || std::ranges::any_of(needed_by(graph[id]), [&](NodeId x) { return within[x]; });
  }
  return within;
}

/// Makes a Loop of a body. It traces the body again for as long as it meets new extents that change.
class LoopTracer {
 public:
  LoopTracer(Graph& graph, const LoopControl& control, const Tensors& initial, const Tensors& sliced,
             const Loop* earlier)
      : graph_(graph), initial_(initial), sliced_(sliced), is_new_(!earlier) {
    op_ = earlier ? *earlier
                  : Loop{{}, control, static_cast<int>(initial.size()), static_cast<int>(sliced.size())};
  }

  Tensors run(const Body& body) && {
    while (!trace(body)) {
    }
    if (is_new_) find_extents_of_results();
    std::vector<TensorType> types;
    for (const Tensor& x : initial_) types.push_back(x.type());
    for (const TensorType& type : std::span(next_).subspan(op_.carried))
      types.push_back({type.dtype, concatenated({op_.control.trips.value_or(0)}, type.shape)});
    const Tensors results =
        add_region_op(graph_, op_, concatenated(initial_, sliced_), captured_, types, op_.found);
    if (is_new_ && !op_.control.condition) state_steady_growth(results);
    return results;
  }

 private:
  Iteration placeholders() {
    std::vector<TensorType> types;
    for (const Tensor& x : initial_) types.push_back(x.type());
    for (auto& [value, axis, dim] : op_.changing) {
      if (is_new_) dim = graph_.new_found_dim(0, std::nullopt);
      types[value].shape[axis] = Dim::of(dim);
    }
    Iteration iteration{placeholder(graph_, {DType::i64, {}})};
    for (const TensorType& type : types) iteration.carried.push_back(placeholder(graph_, type));
    for (const Tensor& x : sliced_)
      iteration.slices.push_back(placeholder(graph_, {x.dtype(), subshape(x.shape(), 1, x.rank())}));
    return iteration;
  }

  bool is_found_within(const Dim& dim) const { return stage_of(dim) > outer_stage_; }

  /// Requires that the other extents stay. False if it had to add one to those that change.
  bool settle_extents(const Tensors& carried, const Tensors& results) {
    const size_t known = op_.changing.size();
    for (int i = 0; i < op_.carried; ++i) {
      for (int axis = 0; axis < carried[i].rank(); ++axis) {
        const Dim before = carried[i].dim(axis), after = results[i].dim(axis);
        if (before == after || has_extent(op_.changing, i, axis)) continue;
        if (is_new_ && (is_found_within(after) || !are_alike(before, after))) {
          op_.changing.push_back({i, axis});
        } else {
          graph_.constraints().require_equal(before, after,
                                             "a carried value must keep its type, but {} becomes {}",
                                             carried[i].type(), results[i].type());
        }
      }
    }
    return op_.changing.size() == known;
  }

  bool trace(const Body& body) {
    Graph::Trial trial(graph_);
    const size_t checks_before = graph_.constraints().checks().size();
    const NodeId first = graph_.size();
    const Iteration iteration = placeholders();
    const Tensors results = body(iteration);
    check_carried_ranks(initial_, results);
    if (!settle_extents(iteration.carried, results)) return false;
    for (const Tensor& result : results) next_.push_back(result.type());

    // A body that may never run keeps its own checks, and whatever could fail or rely on them. So does one
    // that finds dims.
    const Tensors finders = finders_from(graph_, first);
    const bool may_skip = op_.control.condition || !provably_at_most(1, *op_.control.trips);
    const bool keeps_all = !finders.empty() || !op_.changing.empty() ||
                           (may_skip && graph_.constraints().checks().size() > checks_before);
    const std::vector<bool> within = nodes_within(graph_, first, [&](const Node& node) {
      return node.is<Input>() || keeps_all || (may_skip && may_fail(node)) || draws(node);
    });
    const Members members =
        members_of(concatenated(results, finders), first, [&](NodeId id) { return within[id]; });
    captured_ = members.captured;
    const Tensors parameters =
        concatenated(concatenated({iteration.index}, iteration.carried), iteration.slices);
    const std::vector<NodeId> inputs = concatenated(ids_of(parameters), {captured_.begin(), captured_.end()});
    op_.body = extract(graph_, inputs, members, ids_of(results));
    keeps_all ? trial.keep_dim_names() : trial.keep();
    return true;
  }

  void find_extents_of_results() {
    for (const auto& [value, axis, dim] : op_.changing)
      op_.found.push_back({value, axis, graph_.new_found_dim(0, dim->finding->most)});
    AtomPtr count;
    for (int i = op_.carried; i < std::ssize(next_); ++i) {
      const Shape& shape = next_[i].shape;
      if (!op_.control.condition && stage_of(shape) <= outer_stage_) continue;
      if (op_.control.reversed)
        fail("a reversed loop cannot stack values whose count or shape depends on data");
      if (op_.control.condition) {
        if (!count) count = graph_.new_found_dim(0, op_.control.trips);
        op_.found.push_back({i, 0, count});
      }
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (is_found_within(shape[axis]))
          op_.found.push_back({i, axis + 1, graph_.new_found_dim(0, bound_at_entry(shape[axis]))});
      }
    }
  }

  /// What grows by the same amount in each of a known number of iterations has a known size at the end.
  void state_steady_growth(const Tensors& results) {
    for (const auto& [value, axis, dim] : op_.changing) {
      const Dim step = next_[value].shape[axis] - Dim::of(dim);
      if (is_found_within(step)) continue;
      graph_.constraints().require_equal(results[value].dim(axis),
                                         initial_[value].dim(axis) + *op_.control.trips * step,
                                         "a carried extent grows by {} in each iteration", step);
    }
  }

  Graph& graph_;
  const Tensors &initial_, &sliced_;
  bool is_new_;
  int outer_stage_ = graph_.last_stage();
  Loop op_;
  std::vector<TensorType> next_;  ///< Of the body's results.
  std::set<NodeId> captured_;
};

}  // namespace

std::optional<bool> known_truth(Tensor condition) {
  if (condition.dtype() != DType::boolean || element_count(condition.shape()) != 1)
    fail("a condition must be one bool, got {}", condition.type());
  const auto value = constant_value(condition);
  return value ? std::optional(value->at(0).as_integer() != 0) : std::nullopt;
}

Tensors if_else(Tensor condition, const Branch& then, const Branch& otherwise, const If* earlier) {
  if (const auto known = known_truth(condition)) {
    const Tensors results = *known ? then() : otherwise();
    if (earlier) define_found_dims(earlier->found, results);
    return results;
  }

  Graph& graph = condition.graph();
  const std::optional<int> outer_stage = earlier ? std::nullopt : std::optional(graph.last_stage());
  const TracedBranch a = trace_branch(graph, then);
  const TracedBranch b = trace_branch(graph, otherwise);
  const size_t count = a.region.graph->outputs().size();
  if (count != b.region.graph->outputs().size())
    fail("one branch gives {} results and the other {}", count, b.region.graph->outputs().size());
  If op{a.region, b.region, earlier ? earlier->found : FoundExtents{}};
  std::vector<TensorType> types;
  for (size_t i = 0; i < count; ++i) types.push_back(joined_type(condition, op, i, outer_stage));
  Tensors operands = {condition};
  for (const NodeId id : concatenated(a.captured, b.captured)) operands.emplace_back(graph, id);
  return add_region_op(graph, op, operands, {}, types, op.found);
}

Tensors loop(Graph& graph, const LoopControl& control, const Tensors& initial, const Tensors& sliced,
             const Body& body, const Loop* earlier) {
  if (!control.trips && (!control.condition || control.reversed || !sliced.empty()))
    fail("a loop needs a trip count, unless it has a condition and no slices and runs forwards");
  for (const Tensor& x : sliced) {
    graph.constraints().require_equal(x.dim(0), *control.trips, "{} needs one slice for each iteration",
                                      x.type());
  }
  return LoopTracer(graph, control, initial, sliced, earlier).run(body);
}

bool draws(const Node& node) {
  return node.is<Draw>() || std::ranges::any_of(regions_of(node.op), [](const Graph* region) {
           for (NodeId id = 0; id < region->size(); ++id) {
             if (draws((*region)[id])) return true;
           }
           return false;
         });
}

std::vector<const Graph*> regions_of(const Op& op) {
  if (const auto* branches = std::get_if<If>(&op))
    return {branches->then.graph.get(), branches->otherwise.graph.get()};
  if (const auto* repeated = std::get_if<Loop>(&op)) return {repeated->body.graph.get()};
  return {};
}

}  // namespace primfuse
