// Walks from a kernel's root towards its inputs, carrying the position of the element that is wanted.
// Views only change that position, so they leave no step behind.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "passes/fusion/fuse.h"
#include "passes/fusion/loop_space.h"
#include "passes/fusion/stencil.h"
#include "passes/rewrites/uses.h"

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
/// A reduction of so few terms is unrolled within a kernel that reduces over other axes.
constexpr int64_t most_nested_terms = 4;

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
    std::vector<NodeId> siblings;
    for (auto [next, end] = partition_.siblings.equal_range(result_.root); next != end; ++next) {
      if (is_ours(next->second)) siblings.push_back(next->second);
    }
    const auto wants_shifts = [&](NodeId id) {
      return is_stencil(graph_, id, [&](NodeId x) { return in_memory(x); });
    };
    shifts_ = source && partition_.has_stencils &&
              (wants_shifts(*source) || std::ranges::any_of(siblings, wants_shifts));
    updates_ = partition_.roots_with_scans.contains(result_.root);
    const StepId stored = source ? value(*source, all) : literal(std::get<Scalar>(piece.source));
    for (const NodeId id : siblings) value(id, all);
    for (const auto& [id, visits] : visits_) {
      if (id != result_.root && is_ours(id)) store_in_passing(id, visits);
    }
    store(result_.root, stored, address);
    return finish();
  }

  /// The kernel that runs a scatter's updates.
  BoundKernel run_updates(const Scatter& op) && {
    const Node& node = graph_[result_.root];
    updates_ = true;
    const Position all = space_.add_loops(shape_of(node.operands.back()), false);
    for (const auto& [loop, stride] : all.index[op.axis].strides) space_.mark_reduced(loop);
    const StepId term = converted(value(node.operands.back(), all), node.type.dtype);
    const StepId index =
        converted(value(node.operands[1], {{all.shape[op.axis]}, {all.index[op.axis]}}), DType::i64);
    Position target{node.type.shape, all.index};
    const step::Scatter update{op.combine, dense_strides(target.shape)[op.axis], target.shape[op.axis]};
    const StepId stored = add(update, {term, index}, node.type.dtype);
    target.index[op.axis] = {};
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
    // No address moves along such an axis, so no guard would stop a read where it is empty.
    const auto is_one_or_none = [](const Dim& extent) { return extent != 1 && provably_at_most(extent, 1); };
    if (enclosing_pad_ && std::ranges::any_of(node.type.shape, is_one_or_none))
      throw Refusal{*enclosing_pad_, "it surrounds one element or none"};
    const Linear element = space_.flatten(at);
    for (const Visit& visit : visits_[id]) {
      if (space_.resolve(visit.element) == element) return visit.step;
    }
    StepId step = 0;
    if (in_memory(id)) {
      step = add(step::Load{buffer(id)}, {}, node.type.dtype, element);
    } else if (const auto shifted = shifts_ ? shifted_value(id, at) : std::nullopt) {
      return *shifted;
    } else {
      check_budget(id);
      step = std::visit([&](const auto& op) { return compute(op, id, at); }, node.op);
    }
    visits_[id].push_back({element, step});
    return step;
  }

  /// The loop, if the index is start + stride * loop with a small stride, and no other index has that loop.
  std::optional<Loop> own_loop(const Position& at, size_t axis) const {
    const Linear index = space_.resolve(at.index[axis]);
    if (index.strides.size() != 1) return std::nullopt;
    const auto& [loop, stride] = *index.strides.begin();
    const auto has_it = [&](const Linear& other) {
      return space_.affine(other).strides[space_.axis_of(loop)] != 0;
    };
    const bool is_small = stride.range().low >= 0 && stride.range().high <= longest_halo;
    return is_small && std::ranges::count_if(at.index, has_it) == 1 ? std::optional(loop) : std::nullopt;
  }

  /// In a stencil, a node is computed at the loops' plain coordinates, and shifts lead there from each use.
  /// Nothing if `at` is that position already.
  std::optional<StepId> shifted_value(NodeId id, const Position& at) {
    const Node& node = graph_[id];
    auto plain =
        node.operands.empty() || is_view(node.op) ? std::nullopt : space_.regroup(at, node.type.shape);
    if (!plain) return std::nullopt;
    std::vector<step::Shift> shifts;
    for (size_t axis = 0; axis < plain->shape.size(); ++axis) {
      const auto loop = own_loop(*plain, axis);
      if (!loop) continue;
      Linear index = space_.resolve(plain->index[axis]);
      if (index.offset != 0 || index.strides[*loop] != 1) {
        shifts.push_back({*loop, index.offset, index.strides[*loop]});
      } else if (space_.extent(*loop) == plain->shape[axis]) {
        continue;
      }
      plain->index[axis] = {0, {{space_.with_extent(*loop, plain->shape[axis]), 1}}};
    }
    if (shifts.empty() && space_.flatten(*plain) == space_.flatten(at)) return std::nullopt;
    StepId step = value(id, *plain);
    for (const step::Shift& shift : shifts) step = add_once(shift, step);
    return step;
  }

  StepId add_once(const Step::Action& action, StepId operand) {
    const DType dtype = steps()[operand].dtype;
    const auto found = std::ranges::find(steps(), Step{action, {operand}, dtype});
    return found != steps().end() ? static_cast<StepId>(found - steps().begin())
                                  : add(action, {operand}, dtype);
  }

  /// For a node with a border along the axis: puts its operand's own coordinate into `at`, and gives the
  /// loop. One kernel has only one kind of border, or a buffer could have to reach from an edge far into a
  /// pad.
  Loop enter_border(NodeId id, Position& at, size_t axis) {
    const auto loop = own_loop(at, axis);
    const bool is_pad = graph_[id].is<Pad>();
    if (!shifts_ || !loop || border_is_pad_.value_or(is_pad) != is_pad)
      throw Refusal{id, "only a stencil computes a border where it is read"};
    border_is_pad_ = is_pad;
    const Dim& extent = shape_of(graph_[id].operands[0])[axis];
    const Loop inner = space_.with_extent(*loop, extent);
    at.index[axis] = extent == 1 ? Linear{} : Linear{0, {{inner, 1}}};
    at.shape[axis] = extent;
    return inner;
  }

  StepId compute(const Pad& op, NodeId id, const Position& at) {
    Position inner = regrouped(id, at, shape_of(id));
    std::map<size_t, Loop> loops;
    for (size_t axis = 0; axis < inner.shape.size(); ++axis) {
      if (op.before[axis] != 0 || op.after[axis] != 0) loops[axis] = enter_border(id, inner, axis);
    }
    const std::optional<NodeId> outer = std::exchange(enclosing_pad_, id);
    StepId step = wide_value(graph_[id].operands[0], inner);
    enclosing_pad_ = outer;
    for (const auto& [axis, loop] : loops) {
      const StepId inside = add(step::Inside{loop, inner.shape[axis]}, {}, DType::boolean);
      step = add(Elementwise{ScalarOp::where}, {inside, step, literal(op.value)}, steps()[step].dtype);
    }
    for (const auto& [axis, loop] : loops) step = shifted_back(step, loop, op.before[axis]);
    return step;
  }

  StepId shifted_back(StepId step, Loop loop, const Dim& distance) {
    return distance == 0 ? step : add_once(step::Shift{loop, -distance, 1}, step);
  }

  StepId with_repeated_edge(NodeId id, const Position& at, int axis, int64_t before) {
    Position inner = regrouped(id, at, shape_of(id));
    const Loop loop = enter_border(id, inner, axis);
    const int64_t after = (shape_of(id)[axis] - inner.shape[axis] - before).range().high;
    const step::Edge edge{
        .axis = loop, .extent = inner.shape[axis], .margin = std::min(std::max(before, after), max_extent)};
    return shifted_back(add_once(edge, value(graph_[id].operands[0], inner)), loop, before);
  }

  StepId compute(const Scan& op, NodeId id, const Position& at) {
    const Position own = regrouped(id, at, shape_of(id));
    const Linear along = space_.resolve(own.index[op.axis]);
    if (along.strides.size() > 1 || !idle_loops(at).empty() || !space_.loops(true).empty())
      throw Refusal{id, "no one loop of the kernel runs along this scan"};
    for (const auto& [loop, stride] : along.strides) {
      space_.mark_reduced(loop);
      space_.pin(loop);
    }
    const StepId term = converted(value(graph_[id].operands[0], own), graph_[id].type.dtype);
    return along.strides.empty() ? term : add(step::Scan{op.op}, {term}, graph_[id].type.dtype);
  }

  /// Only at the root, or for a sibling of it.
  StepId compute(const Sort& /*op*/, NodeId id, const Position& at) {
    const Node& node = graph_[id];
    Position row{shape_of(node.operands[0]), at.index};
    if (!sorted_) sorted_ = space_.add_loops({row.shape.back()}, true).index[0];
    for (const auto& [loop, stride] : sorted_->strides) space_.pin(loop);
    row.index.back() = *sorted_;
    if (row.shape.back() == 1) return value(node.operands[1], row);
    const StepId key = converted(value(node.operands[0], row), graph_[node.operands[0]].type.dtype);
    const StepId picked = value(node.operands[1], row);
    const StepId rank = add(step::Index{}, {}, DType::i64, at.index.back());
    return add(step::Sort{}, {key, picked, rank}, steps()[picked].dtype);
  }

  /// A few terms, each at a fixed position. A sum of products rounds once for each term, as a dot does.
  StepId unrolled(const Reduce& op, NodeId id, Position element) {
    const Node& terms = graph_[graph_[id].operands[0]];
    const DType dtype = graph_[id].type.dtype;
    const bool fuses = op.op == ScalarOp::add && terms.op == Op(Elementwise{ScalarOp::multiply}) &&
                       !partition_.stored.contains(graph_[id].operands[0]);
    const int64_t count = *terms_of(graph_, graph_[id]);
    extra_repeats_ += count;
    count_nodes(id, static_cast<int>(count));
    StepId total = literal(identity_of(op.op, dtype));
    for (int64_t term = 0; term < count; ++term) {
      const int nodes_before = nodes_;
      int64_t rest = term;
      for (const int axis : reversed(op.axes)) {
        const int64_t extent = *element.shape[axis].constant();
        element.index[axis] = {rest % extent, {}};
        rest /= extent;
      }
      const auto factor = [&](size_t i) { return wide_value(terms.operands[i], element); };
      total = fuses ? add(Elementwise{ScalarOp::multiply_add}, {factor(0), factor(1), total}, dtype)
                    : add(Elementwise{op.op}, {total, wide_value(graph_[id].operands[0], element)}, dtype);
      if (term > 0) nodes_ = nodes_before;
    }
    return total;
  }

  /// A view is never the cut: a stored window would be many times its operand.
  void count_nodes(NodeId id, int count) {
    nodes_ += count;
    if (nodes_ > max_nodes && !is_view(graph_[id].op)) throw Refusal{id, "the kernel would be too large"};
  }

  void check_budget(NodeId id) {
    const Node& node = graph_[id];
    if (node.operands.empty()) return;
    count_nodes(id, 1);
    if (is_view(node.op)) return;
    const bool is_border = shifts_ && (node.is<Pad>() || repeated_edge(graph_, node));
    if (visits_[id].size() >= (is_cheap(node.op) || is_border ? max_cheap_repeats : 1) + extra_repeats_)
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
    if (graph_[id].is<Window>() && !shifts_) {
      const NodeId image = beneath_views(graph_, id);
      if (!in_memory(image) && !graph_[image].facts.uniform) throw Refusal{image, read_by_windows};
    }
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
    if (piece != Linear{0, {{loop, 1}}} || space_.extent(loop) != std::ssize(pieces) ||
        std::ranges::count(space_.loops(), loop) == 0) {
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
    if (const auto before = shifts_ ? repeated_edge(graph_, graph_[id]) : std::nullopt;
        before && own_loop(regrouped(id, at, shape_of(id)), op.axis) && border_is_pad_ != true)
      return with_repeated_edge(id, at, op.axis, *before);
    const NodeId data = graph_[id].operands[0];
    const NodeId indices = graph_[id].operands[1];
    const std::vector<Linear> own = regrouped(id, at, shape_of(id)).index;
    const size_t end = op.axis + shape_of(indices).size();
    StepId index = value(indices, {shape_of(indices), part(own, op.axis, end)});
    if (op.clamps) {  // The step itself clamps the far end.
      const DType dtype = steps()[index].dtype;
      index = add(Elementwise{ScalarOp::maximum}, {index, literal(Scalar::integer(0, dtype))}, dtype);
    }
    index = converted(index, DType::i64);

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

  bool reduces_within(NodeId id) const {
    for (std::set<NodeId> pending = {id}; !pending.empty();) {
      const NodeId next = pending.extract(std::prev(pending.end())).value();
      if (in_memory(next)) continue;
      if (graph_[next].is<Reduce>()) return true;
      pending.insert(graph_[next].operands.begin(), graph_[next].operands.end());
    }
    return false;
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
    if (updates_) throw Refusal{cut, "a scan, a scatter or a sort has no other reduction"};

    Position element{shape_of(source), regrouped(id, at, shape_of(id)).index};
    if (shifts_) return unrolled(op, id, element);
    Shape extents;
    for (const int axis : op.axes) extents.push_back(element.shape[axis]);
    const bool is_first = space_.loops(true).empty();
    if (is_first) {
      const std::vector<Loop> idle = idle_loops(at);
      if (idle.empty()) space_.add_loops(extents, true);
      for (const Loop loop : idle) space_.mark_reduced(loop);
    }
    const Position row = space_.position_of(space_.loops(true));
    const bool same_rows =
        idle_loops(at) == space_.loops(true) && element_count(row.shape) == element_count(extents);
    const auto within = same_rows ? space_.regroup(row, extents) : std::nullopt;
    // As the three squares of a distance, within a sum over all points.
    if (!within && !is_first && terms_of(graph_, graph_[id]).value_or(max_extent) <= most_nested_terms &&
        !reduces_within(source))
      return unrolled(op, id, element);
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
    if (whole_root && (!updates_ || graph_[id].is<Sort>()) &&
        !partition_.roots_with_dots.contains(result_.root)) {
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
    for_each_named_axis(kernel, [&](int& loop) { loop = space_.axis_of(loop); });
    for (size_t i = 0; i < kernel.stores.size(); ++i)
      kernel.stores[i].address = space_.affine(store_addresses_[i]);
    if (shifts_) {
      refuse_scattered_uses();
      guard_reads(kernel, [&](StepId id) { return space_.extents_in(linears_[id]); });
    }
    return std::move(result_);
  }

  /// A stencil can buffer a node only if its uses stay close to one another.
  void refuse_scattered_uses() const {
    const std::vector<std::optional<Reaches>> reaches = reaches_of(result_.kernel);
    for (const auto& [id, visits] : std::views::reverse(visits_)) {
      if (in_memory(id) || graph_[id].operands.empty() || is_view(graph_[id].op) || id == result_.root)
        continue;
      for (const Visit& visit : visits) {
        const auto is_near = [](const Reach& reach) { return reach.halo <= longest_halo; };
        if (!reaches[visit.step] || !std::ranges::all_of(*reaches[visit.step], is_near))
          throw Refusal{id, "it is read at places that lie far apart"};
      }
    }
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
  size_t extra_repeats_ = 0;  ///< For the terms of unrolled reductions.
  std::optional<Linear> sorted_;
  bool updates_ = false;
  bool shifts_ = false;  ///< The kernel is a stencil.
  std::optional<bool> border_is_pad_;
  std::optional<NodeId> enclosing_pad_;
};

}  // namespace

std::vector<BoundKernel> lower(const Graph& graph, const Partition& partition, NodeId root) {
  std::vector<BoundKernel> kernels;
  for (const Piece& piece : pieces_of(graph, root))
    kernels.push_back(Lowering(graph, partition, root).run(piece));
  if (const auto* scatter = graph[root].as<Scatter>())
    kernels.push_back(Lowering(graph, partition, root).run_updates(*scatter));
  return kernels;
}

}  // namespace primfuse
