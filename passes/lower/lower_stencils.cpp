#include <algorithm>
#include <ranges>
#include <utility>

#include "passes/fusion/stencil.h"
#include "passes/lower/lowering.h"

namespace primfuse {

std::optional<Lowering::Loop> Lowering::own_loop(const Position& at, size_t axis) const {
  const Linear index = space_.resolve(at.index[axis]);
  if (index.strides.size() != 1) return std::nullopt;
  const auto& [loop, stride] = *index.strides.begin();
  const auto has_it = [&](const Linear& other) {
    return space_.affine(other).strides[space_.axis_of(loop)] != 0;
  };
  const bool is_small = stride.range().low >= 0 && stride.range().high <= longest_halo;
  return is_small && std::ranges::count_if(at.index, has_it) == 1 ? std::optional(loop) : std::nullopt;
}

std::optional<StepId> Lowering::shifted_value(NodeId id, const Position& at) {
  const Node& node = graph_[id];
  auto plain = node.operands.empty() || is_view(node.op) ? std::nullopt : space_.regroup(at, node.type.shape);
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

StepId Lowering::add_once(const Step::Action& action, StepId operand) {
  const DType dtype = steps()[operand].dtype;
  const auto found = std::ranges::find(steps(), Step{action, {operand}, dtype});
  return found != steps().end() ? static_cast<StepId>(found - steps().begin())
                                : add(action, {operand}, dtype);
}

Lowering::Loop Lowering::enter_border(NodeId id, Position& at, size_t axis) {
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

StepId Lowering::compute(const Pad& op, NodeId id, const Position& at) {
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

StepId Lowering::shifted_back(StepId step, Loop loop, const Dim& distance) {
  return distance == 0 ? step : add_once(step::Shift{loop, -distance, 1}, step);
}

StepId Lowering::with_repeated_edge(NodeId id, const Position& at, int axis, int64_t before) {
  Position inner = regrouped(id, at, shape_of(id));
  const Loop loop = enter_border(id, inner, axis);
  const int64_t after = (shape_of(id)[axis] - inner.shape[axis] - before).range().high;
  const step::Edge edge{
      .axis = loop, .extent = inner.shape[axis], .margin = std::min(std::max(before, after), max_extent)};
  return shifted_back(add_once(edge, value(graph_[id].operands[0], inner)), loop, before);
}

void Lowering::refuse_scattered_uses() const {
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

}  // namespace primfuse
