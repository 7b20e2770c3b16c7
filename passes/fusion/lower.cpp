// Walks from a kernel's root towards its inputs, carrying the position of the element that is wanted.
// Views only change that position, so they leave no step behind.

#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/fusion/fuse.h"
#include "passes/fusion/loop_space.h"

namespace primfuse {
namespace {

using Linear = LoopSpace::Linear;
using Loop = LoopSpace::Loop;
using Position = LoopSpace::Position;

/// Halide's compile time grows faster than a kernel does.
constexpr int max_nodes = 192;
/// Each combination of pieces is unrolled.
constexpr int64_t max_concat_combinations = 16;
/// A cheap node may be computed this often, once for each view that reads it. A costly one is computed once.
constexpr size_t max_cheap_repeats = 3;

template <typename T>
std::vector<T> part(const std::vector<T>& items, size_t first, size_t last) {
  return {items.begin() + first, items.begin() + last};
}

/// Builds one kernel.
class Lowering {
 public:
  Lowering(const Graph& graph, const Partition& partition, NodeId root)
      : graph_(graph), partition_(partition), result_{{}, {}, {}, root} {}

  BoundKernel run(const Piece& piece) && {
    const Position all = space_.add_loops(piece.shape, false);
    Linear address{piece.offset, {}};
    const Shape strides = dense_strides(shape_of(result_.root));
    for (size_t axis = 0; axis < strides.size(); ++axis) address.add(all.index[axis], strides[axis]);

    const auto* source = std::get_if<NodeId>(&piece.source);
    const StepId stored = source ? value(*source, all) : literal(std::get<Scalar>(piece.source));
    for (const auto& [id, visits] : visits_) {
      if (id != result_.root && is_ours(id)) store_in_passing(id, visits);
    }
    store(result_.root, stored, address);
    return finish();
  }

  /// The kernel that runs a scan, or a scatter's updates.
  BoundKernel run_updates() && {
    const Node& node = graph_[result_.root];
    updates_ = true;
    const Position all = space_.add_loops(shape_of(node.operands.back()), false);
    const auto* scatter = node.as<Scatter>();
    const int axis = scatter ? scatter->axis : node.as<Scan>()->axis;
    for (const auto& [loop, stride] : all.index[axis].strides) {
      space_.mark_reduced(loop);
      if (!scatter) space_.pin(loop);
    }
    const StepId term = converted(value(node.operands.back(), all), node.type.dtype);
    Position target{node.type.shape, all.index};
    StepId stored = term;
    if (scatter) {
      const StepId index =
          converted(value(node.operands[1], {{all.shape[axis]}, {all.index[axis]}}), DType::i64);
      const step::Scatter update{scatter->combine, dense_strides(target.shape)[axis], target.shape[axis]};
      stored = add(update, {term, index}, node.type.dtype);
      target.index[axis] = {};
    } else if (all.shape[axis] != 1) {
      stored = add(step::Scan{node.as<Scan>()->op}, {term}, node.type.dtype);
    }
    store(result_.root, stored, space_.flatten(target));
    return finish();
  }

 private:
  struct Visit {
    Linear element;
    StepId step;
  };

  /// Where a node's elements lie in memory.
  struct Location {
    int buffer;
    Linear address;
  };

  const Shape& shape_of(NodeId id) const { return graph_[id].type.shape; }
  std::vector<Step>& steps() { return result_.kernel.steps; }

  bool is_ours(NodeId id) const {
    const auto found = partition_.stored.find(id);
    return found != partition_.stored.end() && found->second.root == result_.root;
  }

  bool in_memory(NodeId id) const {
    return is_given(graph_[id]) || (partition_.stored.contains(id) && !is_ours(id));
  }

  int buffer(NodeId id) { return result_.buffer_for(id, graph_[id].type.dtype); }

  /// `linear` becomes the step's Affine once the loops are final.
  StepId add(Step::Action action, std::vector<StepId> operands, DType dtype, Linear linear = {}) {
    linears_.push_back(std::move(linear));
    return result_.kernel.add({std::move(action), std::move(operands), dtype});
  }

  StepId converted(StepId step, DType to) {
    if (steps()[step].dtype == to) return step;
    if (steps()[step].is<Cast>() && is_half(to) && steps()[step].dtype == DType::f32) {
      const StepId source = steps()[step].operands[0];
      if (steps()[source].dtype == to) return source;
    }
    const auto found = std::ranges::find(steps(), Step{Cast{to}, {step}, to});
    return found != steps().end() ? static_cast<StepId>(found - steps().begin()) : add(Cast{to}, {step}, to);
  }

  StepId wide_value(NodeId id, const Position& at) {
    return converted(value(id, at), compute_type(graph_[id].type.dtype));
  }

  /// The step that gives the node's element `at`. For a half type it may give f32.
  StepId value(NodeId id, const Position& at) {
    const Node& node = graph_[id];
    if (node.facts.uniform && !is_ours(id)) return literal(*node.facts.uniform);
    const Linear element = space_.flatten(at);
    for (const Visit& visit : visits_[id]) {
      if (space_.resolve(visit.element) == element) return visit.step;
    }
    StepId step = 0;
    if (in_memory(id)) {
      step = add(step::Load{buffer(id)}, {}, node.type.dtype, element);
    } else {
      check_budget(id);
      step = std::visit([&](const auto& op) { return compute(op, id, at); }, node.op);
    }
    visits_[id].push_back({element, step});
    return step;
  }

  void check_budget(NodeId id) {
    const Node& node = graph_[id];
    if (node.operands.empty()) return;
    if (++nodes_ > max_nodes) throw Refusal{id, "the kernel would be too large"};
    if (is_view(node.op)) return;
    if (visits_[id].size() >= (is_cheap(node.op) ? max_cheap_repeats : 1))
      throw Refusal{id, "it would be computed once for each of several views"};
  }

  StepId literal(Scalar value) {
    const Scalar wide = value.cast(compute_type(value.dtype()));
    return add(step::Literal{wide}, {}, wide.dtype());
  }

  Position regrouped(NodeId id, const Position& at, const Shape& shape) {
    auto position = space_.regroup(at, shape);
    if (!position) throw Refusal{id, "reading it through this reshape would need a division"};
    return std::move(*position);
  }

  /// The factor on the stride of a dynamic axis that may be broadcast: 0 if `extent` is 1, and otherwise 1.
  Dim broadcast_flag(const Dim& extent) { return result_.flag_for(min(extent - 1, 1)); }

  /// Where the view's element `at` lies in its operand.
  Position through_view(NodeId id, const Position& at) {
    const Node& node = graph_[id];
    if (node.is<Reshape>()) return at;
    const Position own = regrouped(id, at, node.type.shape);
    if (const auto* window = node.as<Window>()) {
      std::vector<Linear> index = own.index;
      index[window->axis] =
          Linear().add(index[window->axis], window->stride).add(index[window->axis + 1], window->dilation);
      index.erase(index.begin() + window->axis + 1);
      return {shape_of(node.operands[0]), index};
    }
    Position source{shape_of(node.operands[0]), std::vector<Linear>(own.shape.size())};
    for (size_t axis = 0; axis < own.shape.size(); ++axis) {
      const Dim& extent = source.shape[axis];
      if (const auto* transpose = node.as<Transpose>()) {
        source.index[transpose->order[axis]] = own.index[axis];
      } else if (const auto* slice = node.as<Slice>()) {
        source.index[axis].offset = slice->starts[axis];
        if (own.shape[axis].range().high > 1) source.index[axis].add(own.index[axis], slice->steps[axis]);
      } else if (extent != 1) {
        source.index[axis].add(own.index[axis], extent == own.shape[axis] ? 1 : broadcast_flag(extent));
      }
    }
    return source;
  }

  Location locate(NodeId id, Position at) {
    for (; !in_memory(id); id = graph_[id].operands[0]) {
      if (!is_view(graph_[id].op)) throw Refusal{id, "its user reads it from memory"};
      at = through_view(id, at);
    }
    return {buffer(id), space_.flatten(at)};
  }

  template <typename Other>
  StepId compute(const Other& /*op*/, NodeId id, const Position& at) {
    invariant(is_view(graph_[id].op), "only primitives are lowered");
    const NodeId source = graph_[id].operands[0];
    const bool broadcasts = graph_[id].is<Expand>();
    const Position from = through_view(id, at);
    if (broadcasts) broadcast_sources_.push_back(source);
    const StepId step = value(source, from);
    if (broadcasts) broadcast_sources_.pop_back();
    return step;
  }

  StepId compute(const Full& op, NodeId /*id*/, const Position& /*at*/) {
    if (const auto* scalar = std::get_if<Scalar>(&op.value)) return literal(*scalar);
    return add(step::Index{}, {}, DType::i64, {std::get<Dim>(op.value), {}});
  }

  StepId compute(const Iota& /*op*/, NodeId /*id*/, const Position& at) {
    return add(step::Index{}, {}, DType::i64, space_.flatten(at));
  }

  StepId compute(const Elementwise& op, NodeId id, const Position& at) {
    const Node& node = graph_[id];
    const DType dtype = compute_type(node.type.dtype);
    if (const auto exponent = graph_[node.operands.back()].facts.uniform;
        exponent && op.op == ScalarOp::elementwise_pow && is_real(dtype) &&
        std::isnormal(exponent->as_real())) {
      return add(step::Power{exponent->cast(dtype)}, {wide_value(node.operands[0], at)}, dtype);
    }
    std::vector<StepId> operands;
    for (const NodeId operand : node.operands) operands.push_back(wide_value(operand, at));
    return add(op, operands, dtype);
  }

  StepId compute(const Cast& op, NodeId id, const Position& at) {
    const NodeId source = graph_[id].operands[0];
    return converted(converted(value(source, at), graph_[source].type.dtype), op.to);
  }

  StepId compute(const Bitcast& op, NodeId id, const Position& at) {
    const NodeId source = graph_[id].operands[0];
    return add(op, {converted(value(source, at), graph_[source].type.dtype)}, op.to);
  }

  /// Sees the joined axis as (piece, index within the piece).
  StepId compute(const Concat& op, NodeId id, const Position& at) {
    const std::vector<NodeId>& pieces = graph_[id].operands;
    Shape parted = shape_of(pieces[0]);
    parted.insert(parted.begin() + op.axis, std::ssize(pieces));
    Position within = regrouped(id, at, parted);
    const Linear piece = space_.resolve(within.index[op.axis]);
    within.shape.erase(within.shape.begin() + op.axis);
    within.index.erase(within.index.begin() + op.axis);
    if (piece.strides.empty() && piece.offset.constant())
      return value(pieces.at(*piece.offset.constant()), within);

    const Loop loop = piece.strides.empty() ? -1 : piece.strides.begin()->first;
    if (piece != Linear{0, {{loop, 1}}} || space_.extent(loop) != std::ssize(pieces)) {
      throw Refusal{id, "no one loop counts through the pieces of this concat"};
    }
    if (concat_loops_.insert(loop).second) combinations_ *= std::ssize(pieces);
    if (combinations_ > max_concat_combinations) {
      throw Refusal{id, "nested concats would unroll too far"};
    }
    space_.pin(loop);
    std::vector<StepId> arms;
    for (const NodeId arm : pieces) arms.push_back(value(arm, within));
    DType dtype = graph_[id].type.dtype;
    if (std::ranges::any_of(arms, [&](StepId arm) { return steps()[arm].dtype != dtype; }))
      dtype = DType::f32;
    for (StepId& arm : arms) arm = converted(arm, dtype);
    return add(step::Concat{loop}, arms, dtype);
  }

  StepId compute(const Gather& op, NodeId id, const Position& at) {
    const NodeId data = graph_[id].operands[0];
    const NodeId indices = graph_[id].operands[1];
    const std::vector<Linear> own = regrouped(id, at, shape_of(id)).index;
    const size_t end = op.axis + shape_of(indices).size();
    const StepId index = converted(value(indices, {shape_of(indices), part(own, op.axis, end)}), DType::i64);

    // The data is a view, so its address is linear in the index too: a loop stands in for that.
    const Dim& extent = shape_of(data)[op.axis];
    Position element{shape_of(data), part(own, 0, op.axis)};
    const Loop stand_in = space_.add_unordered_loop(extent);
    element.index.push_back(extent == 1 ? Linear{} : Linear{0, {{stand_in, 1}}});
    element.index = concatenated(element.index, part(own, end, own.size()));
    Location location = locate(data, element);
    const Dim stride = location.address.strides[stand_in];
    location.address.strides.erase(stand_in);
    return add(step::Gather{location.buffer, {}, stride, extent}, {index}, graph_[id].type.dtype,
               location.address);
  }

  /// The loops that the element does not depend on.
  std::vector<Loop> idle_loops(const Position& at) const {
    const Linear element = space_.flatten(at);
    std::vector<Loop> idle = space_.loops();
    std::erase_if(idle, [&](Loop loop) { return element.strides.contains(loop); });
    return idle;
  }

  /// A reduction runs once for each coordinate of the kept loops, over all of the reduced ones.
  StepId compute(const Reduce& op, NodeId id, const Position& at) {
    const NodeId source = graph_[id].operands[0];
    // In x - expand(sum(x) / n), a refusal stores the quotient. So the division stays in the sum's kernel.
    const NodeId cut = broadcast_sources_.empty() ? id : broadcast_sources_.back();
    if (partition_.roots_with_dots.contains(result_.root)) {
      if (partition_.block_sums.contains(id) && idle_loops(at).empty() && space_.loops(true).empty())
        return sum_of_blocks(id, at);
      throw Refusal{cut, "a dot's kernel has no other reduction"};
    }
    if (updates_) throw Refusal{cut, "a scan or a scatter has no other reduction"};

    Position element{shape_of(source), regrouped(id, at, shape_of(id)).index};
    Shape extents;
    for (const int axis : op.axes) extents.push_back(element.shape[axis]);
    if (space_.loops(true).empty()) {
      const std::vector<Loop> idle = idle_loops(at);
      if (idle.empty()) space_.add_loops(extents, true);
      for (const Loop loop : idle) space_.mark_reduced(loop);
    }
    const Position row = space_.position_of(space_.loops(true));
    const bool same_rows =
        idle_loops(at) == space_.loops(true) && element_count(row.shape) == element_count(extents);
    const auto within = same_rows ? space_.regroup(row, extents) : std::nullopt;
    if (!within) throw Refusal{cut, "it reduces over other axes than the kernel that uses it"};
    for (size_t i = 0; i < op.axes.size(); ++i) element.index[op.axes[i]] = within->index[i];

    std::vector<NodeId> outer_sources = std::exchange(broadcast_sources_, {});
    const StepId operand = value(source, element);
    broadcast_sources_ = std::move(outer_sources);
    return add(step::Reduce{op.op}, {operand}, graph_[id].type.dtype);
  }

  StepId sum_of_blocks(NodeId id, const Position& at) {
    const NodeId source = graph_[id].operands[0];
    Position element{shape_of(source), regrouped(id, at, shape_of(id)).index};
    element.index[0] = space_.add_loops({element.shape[0]}, true).index[0];
    space_.mark_blocks();
    return add(step::Reduce{ScalarOp::add}, {value(source, element)}, graph_[id].type.dtype);
  }

  /// A plain operand has a load of its own, which a pass may give a layout.
  StepId dot_operand(NodeId id, const Position& at) {
    NodeId base = id;
    while (!in_memory(base) && is_view(graph_[base].op)) base = graph_[base].operands[0];
    if (!in_memory(base)) return converted(value(id, at), graph_[id].type.dtype);
    const Location location = locate(id, at);
    return add(step::Load{location.buffer}, {}, graph_[id].type.dtype, location.address);
  }

  StepId compute(const Dot& op, NodeId id, const Position& at) {
    const Node& node = graph_[id];
    const auto counts_blocks = [&](Loop loop) { return space_.counts_blocks(loop); };
    if (!idle_loops(at).empty() || !std::ranges::all_of(space_.loops(true), counts_blocks))
      throw Refusal{id, "the kernel would repeat the dot"};
    const Shape& a = shape_of(node.operands[0]);
    const size_t kept = a.size() - op.contracted_rank;
    const std::vector<Linear> own = regrouped(id, at, node.type.shape).index;
    const std::vector<Linear> depth = space_.add_loops(subshape(a, kept, a.size()), true).index;
    const std::vector<Linear> indices[] = {
        concatenated(part(own, 0, kept), depth),
        concatenated(concatenated(part(own, 0, op.batch_rank), depth), part(own, kept, own.size()))};

    std::vector<StepId> factors;
    for (size_t side = 0; side < 2; ++side) {
      const NodeId operand = node.operands[side];
      factors.push_back(converted(dot_operand(operand, {shape_of(operand), indices[side]}), node.type.dtype));
    }
    return add(step::Dot{}, factors, node.type.dtype);
  }

  void store(NodeId id, StepId step, const Linear& address) {
    result_.kernel.stores.push_back({converted(step, graph_[id].type.dtype), buffer(id), {}});
    store_addresses_.push_back(address);
  }

  /// As for layer norm's mean. All loops, or the kept ones, must visit the node's elements once and in order.
  void store_in_passing(NodeId id, const std::vector<Visit>& visits) {
    const bool whole_root = !is_assembled(graph_, graph_[result_.root]);
    if (whole_root && !partition_.roots_with_dots.contains(result_.root)) {
      for (const std::vector<Loop>& loops : {space_.loops(), space_.loops(false)}) {
        const Position dense = space_.position_of(loops);
        if (element_count(dense.shape) != element_count(shape_of(id))) continue;
        for (const Visit& visit : visits) {
          if (space_.resolve(visit.element) == space_.flatten(dense))
            return store(id, visit.step, visit.element);
        }
      }
    }
    throw Refusal{id, partition_.stored.at(id).reason};
  }

  BoundKernel finish() {
    for (auto [next, end] = partition_.in_passing.equal_range(result_.root); next != end; ++next) {
      const NodeId id = next->second;
      if (is_ours(id) && std::ranges::count(result_.buffers, id) == 0)
        throw Refusal{id, partition_.stored.at(id).reason};
    }
    Kernel& kernel = result_.kernel;
    kernel.axes = space_.axes();
    for (size_t i = 0; i < kernel.steps.size(); ++i) {
      if (Affine* affine = affine_of(kernel.steps[i])) *affine = space_.affine(linears_[i]);
    }
    for_each_concat_axis(kernel, [&](int& loop) { loop = space_.axis_of(loop); });
    for (size_t i = 0; i < kernel.stores.size(); ++i)
      kernel.stores[i].address = space_.affine(store_addresses_[i]);
    return std::move(result_);
  }

  const Graph& graph_;
  const Partition& partition_;
  BoundKernel result_;
  LoopSpace space_;
  std::vector<Linear> linears_, store_addresses_;
  std::map<NodeId, std::vector<Visit>> visits_;
  std::vector<NodeId> broadcast_sources_;  ///< The operands of the expands being looked through.
  std::set<Loop> concat_loops_;
  int64_t combinations_ = 1;
  int nodes_ = 0;
  bool updates_ = false;
};

}  // namespace

std::vector<BoundKernel> lower(const Graph& graph, const Partition& partition, NodeId root) {
  std::vector<BoundKernel> kernels;
  for (const Piece& piece : pieces_of(graph, root))
    kernels.push_back(Lowering(graph, partition, root).run(piece));
  if (graph[root].is<Scan>() || graph[root].is<Scatter>())
    kernels.push_back(Lowering(graph, partition, root).run_updates());
  return kernels;
}

}  // namespace primfuse
