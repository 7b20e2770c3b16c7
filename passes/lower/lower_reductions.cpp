#include <algorithm>
#include <utility>

#include "passes/fusion/stencil.h"
#include "passes/lower/lowering.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// A reduction of so few terms is unrolled within a kernel that reduces over other axes.
constexpr int64_t most_nested_terms = 4;

}  // namespace

StepId Lowering::compute(const Scan& op, NodeId id, const Position& at) {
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
StepId Lowering::compute(const Sort& /*op*/, NodeId id, const Position& at) {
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

StepId Lowering::unrolled(const Reduce& op, NodeId id, Position element) {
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

bool Lowering::reduces_within(NodeId id) const {
  for (std::set<NodeId> pending = {id}; !pending.empty();) {
    const NodeId next = pending.extract(std::prev(pending.end())).value();
    if (in_memory(next)) continue;
    if (graph_[next].is<Reduce>()) return true;
    pending.insert(graph_[next].operands.begin(), graph_[next].operands.end());
  }
  return false;
}

std::vector<Lowering::Loop> Lowering::idle_loops(const Position& at) const {
  const Linear element = space_.flatten(at);
  std::vector<Loop> idle = space_.loops();
  std::erase_if(idle, [&](Loop loop) { return element.strides.contains(loop); });
  return idle;
}

/// A reduction runs once for each coordinate of the kept loops, over all of the reduced ones.
StepId Lowering::compute(const Reduce& op, NodeId id, const Position& at) {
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

StepId Lowering::sum_of_blocks(NodeId id, const Position& at) {
  const NodeId source = graph_[id].operands[0];
  Position element{shape_of(source), regrouped(id, at, shape_of(id)).index};
  element.index[0] = space_.add_loops({element.shape[0]}, true).index[0];
  space_.mark_blocks();
  return add(step::Reduce{ScalarOp::add}, {value(source, element)}, graph_[id].type.dtype);
}

StepId Lowering::dot_operand(NodeId id, const Position& at) {
  NodeId base = id;
  while (!in_memory(base) && is_view(graph_[base].op)) base = graph_[base].operands[0];
  if (!in_memory(base)) return converted(value(id, at), graph_[id].type.dtype);
  const Location location = locate(id, at);
  return add(step::Load{location.buffer}, {}, graph_[id].type.dtype, location.address);
}

StepId Lowering::compute(const Dot& op, NodeId id, const Position& at) {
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

}  // namespace primfuse
