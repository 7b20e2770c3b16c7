#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/fusion/stencil.h"
#include "passes/lower/lowering.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// Halide's compile time grows faster than a kernel does.
constexpr int max_nodes = 192;
/// Each combination of pieces is unrolled.
constexpr int64_t max_concat_combinations = 16;
/// A cheap node may be computed this often, once for each view that reads it. A costly one is computed once.
constexpr size_t max_cheap_repeats = 3;

}  // namespace

BoundKernel Lowering::run(const Piece& piece) && {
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

BoundKernel Lowering::run_updates(const Scatter& op) && {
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

bool Lowering::is_ours(NodeId id) const {
  const auto found = partition_.stored.find(id);
  return found != partition_.stored.end() && found->second.root == result_.root;
}

bool Lowering::in_memory(NodeId id) const {
  return is_given(graph_[id]) || (partition_.stored.contains(id) && !is_ours(id));
}

StepId Lowering::add(Step::Action action, std::vector<StepId> operands, DType dtype, Linear linear) {
  linears_.push_back(std::move(linear));
  return result_.kernel.add({std::move(action), std::move(operands), dtype});
}

StepId Lowering::converted(StepId step, DType to) {
  if (steps()[step].dtype == to) return step;
  if (steps()[step].is<Cast>() && is_half(to) && steps()[step].dtype == DType::f32) {
    const StepId source = steps()[step].operands[0];
    if (steps()[source].dtype == to) return source;
  }
  const auto found = std::ranges::find(steps(), Step{Cast{to}, {step}, to});
  return found != steps().end() ? static_cast<StepId>(found - steps().begin()) : add(Cast{to}, {step}, to);
}

StepId Lowering::wide_value(NodeId id, const Position& at) {
  return converted(value(id, at), compute_type(graph_[id].type.dtype));
}

StepId Lowering::value(NodeId id, const Position& at) {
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

void Lowering::count_nodes(NodeId id, int count) {
  nodes_ += count;
  if (nodes_ > max_nodes && !is_view(graph_[id].op)) throw Refusal{id, "the kernel would be too large"};
}

void Lowering::check_budget(NodeId id) {
  const Node& node = graph_[id];
  if (node.operands.empty()) return;
  count_nodes(id, 1);
  if (is_view(node.op)) return;
  const bool is_border = shifts_ && (node.is<Pad>() || repeated_edge(graph_, node));
  if (visits_[id].size() >= (is_cheap(node.op) || is_border ? max_cheap_repeats : 1) + extra_repeats_)
    throw Refusal{id, "it would be computed once for each of several views"};
}

StepId Lowering::literal(Scalar value) {
  const Scalar wide = value.cast(compute_type(value.dtype()));
  return add(step::Literal{wide}, {}, wide.dtype());
}

Lowering::Position Lowering::regrouped(NodeId id, const Position& at, const Shape& shape) {
  auto position = space_.regroup(at, shape);
  if (!position) throw Refusal{id, "reading it through this reshape would need a division"};
  return std::move(*position);
}

Lowering::Position Lowering::through_view(NodeId id, const Position& at) {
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

Lowering::Location Lowering::locate(NodeId id, Position at) {
  for (; !in_memory(id); id = graph_[id].operands[0]) {
    if (!is_view(graph_[id].op)) throw Refusal{id, "its user reads it from memory"};
    at = through_view(id, at);
  }
  return {buffer(id), space_.flatten(at)};
}

template <typename Other>
StepId Lowering::compute(const Other& /*op*/, NodeId id, const Position& at) {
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

StepId Lowering::compute(const Full& op, NodeId /*id*/, const Position& /*at*/) {
  if (const auto* scalar = std::get_if<Scalar>(&op.value)) return literal(*scalar);
  return add(step::Index{}, {}, DType::i64, {std::get<Dim>(op.value), {}});
}

StepId Lowering::compute(const Iota& /*op*/, NodeId /*id*/, const Position& at) {
  return add(step::Index{}, {}, DType::i64, space_.flatten(at));
}

StepId Lowering::compute(const Elementwise& op, NodeId id, const Position& at) {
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

StepId Lowering::compute(const Cast& op, NodeId id, const Position& at) {
  const NodeId source = graph_[id].operands[0];
  return converted(converted(value(source, at), graph_[source].type.dtype), op.to);
}

StepId Lowering::compute(const Bitcast& op, NodeId id, const Position& at) {
  const NodeId source = graph_[id].operands[0];
  return add(op, {converted(value(source, at), graph_[source].type.dtype)}, op.to);
}

/// Sees the joined axis as (piece, index within the piece).
StepId Lowering::compute(const Concat& op, NodeId id, const Position& at) {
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
  if (std::ranges::any_of(arms, [&](StepId arm) { return steps()[arm].dtype != dtype; })) dtype = DType::f32;
  for (StepId& arm : arms) arm = converted(arm, dtype);
  return add(step::Concat{loop}, arms, dtype);
}

StepId Lowering::compute(const Gather& op, NodeId id, const Position& at) {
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

void Lowering::store(NodeId id, StepId step, const Linear& address) {
  result_.kernel.stores.push_back({converted(step, graph_[id].type.dtype), buffer(id), {}});
  store_addresses_.push_back(address);
}

void Lowering::store_in_passing(NodeId id, const std::vector<Visit>& visits) {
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

BoundKernel Lowering::finish() {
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

std::vector<BoundKernel> lower(const Graph& graph, const Partition& partition, NodeId root) {
  std::vector<BoundKernel> kernels;
  for (const Piece& piece : pieces_of(graph, root))
    kernels.push_back(Lowering(graph, partition, root).run(piece));
  if (const auto* scatter = graph[root].as<Scatter>())
    kernels.push_back(Lowering(graph, partition, root).run_updates(*scatter));
  return kernels;
}

}  // namespace primfuse
