#include "passes/fusion/stencil.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// With more, computing a node for each slice costs more than a stencil's loops, even if they do not overlap.
constexpr size_t most_plain_slices = 3;

/// Whether the slices take some of the same elements, a short way apart.
bool overlap(const Slice& a, const Slice& b) {
  if (a.steps != b.steps || a.starts == b.starts) return false;
  for (size_t axis = 0; axis < a.starts.size(); ++axis) {
    const auto gap = (a.starts[axis] - b.starts[axis]).constant();
    if (gap == 0) continue;
    if (!gap || *gap % a.steps[axis] != 0 || std::abs(*gap) > longest_halo) return false;
    if (provably_at_most(min(a.shape[axis], b.shape[axis]), std::abs(*gap / a.steps[axis]))) return false;
  }
  return true;
}

bool share_work(const std::vector<const Slice*>& slices) {
  const auto strides = [](const Slice* slice) { return std::ranges::max(slice->steps) > 1; };
  if (slices.size() > most_plain_slices && std::ranges::all_of(slices, strides)) return true;
  return std::ranges::any_of(slices, [&](const Slice* other) {
    return other->steps.size() == slices.back()->steps.size() && overlap(*other, *slices.back());
  });
}

/// Of a pool or a filter, whose terms are patches or their products with weights.
bool reduces_taps(const Graph& graph, const Node& reduce) {
  const Node& terms = graph[reduce.operands[0]];
  const NodeId patches =
      terms.op == Op(Elementwise{ScalarOp::multiply}) ? terms.operands[0] : reduce.operands[0];
  return Range{1, most_stencil_taps}.contains(terms_of(graph, reduce).value_or(0)) &&
         reads_narrow_windows(graph, patches);
}

std::optional<Dim> lone_value(const Node& node) {
  if (node.facts.uniform) return node.facts.uniform->as_integer();
  const auto* full = node.as<Full>();
  return full ? std::optional(std::get<Dim>(full->value)) : std::nullopt;
}

/// x, if the node is op(x, bound).
std::optional<NodeId> beneath_bound(const Graph& graph, NodeId id, ScalarOp op, const Dim& bound) {
  const Node& node = graph[id];
  if (node.op != Op(Elementwise{op}) || lone_value(graph[node.operands[1]]) != bound) return std::nullopt;
  return node.operands[0];
}

std::optional<int64_t> edge_of_constant(const Array& indices, int64_t extent) {
  int64_t zeros = 0;
  while (zeros < indices.size() && indices.at(zeros).as_integer() == 0) ++zeros;
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices.at(i).as_integer() != std::clamp<int64_t>(i + 1 - zeros, 0, extent - 1)) return std::nullopt;
  }
  return zeros > 0 && indices.size() > extent ? std::optional(zeros - 1) : std::nullopt;
}

/// Makes `known` cover `more` too. False if it cannot.
bool widen(Reach& known, const Reach& more) {
  const auto gap = (more.low - known.low).constant();
  if (!gap || more.scale != known.scale) return false;
  known.halo = std::max(known.halo, *gap + more.halo) - std::min<int64_t>(*gap, 0);
  known.low += std::min<int64_t>(*gap, 0);
  return true;
}

}  // namespace

bool reads_narrow_windows(const Graph& graph, NodeId id) {
  constexpr int64_t most_channels = 4;
  while (is_view(graph[id].op) && !graph[id].is<Window>()) id = graph[id].operands[0];
  const auto* window = graph[id].as<Window>();
  const Shape& shape = graph[id].type.shape;
  return window && window->axis + 2 < std::ssize(shape) && provably_at_most(shape.back(), most_channels);
}

std::optional<int64_t> terms_of(const Graph& graph, const Node& reduce) {
  Shape extents;
  for (const int axis : reduce.as<Reduce>()->axes)
    extents.push_back(graph[reduce.operands[0]].type.shape[axis]);
  return constant_values(extents) ? element_count(extents).constant() : std::nullopt;
}

bool is_stencil(const Graph& graph, NodeId node, const std::function<bool(NodeId)>& in_memory) {
  bool pays = false;
  std::map<NodeId, std::vector<const Slice*>> slices;
  for (std::set<NodeId> pending = {node}; !pending.empty();) {
    const NodeId id = pending.extract(std::prev(pending.end())).value();
    const Node& next = graph[id];
    if (in_memory(id) || next.facts.uniform) continue;
    if ((next.is<Reduce>() && !reduces_taps(graph, next)) || next.is<Dot>() || next.is<Scan>() ||
        next.is<Sort>())
      return false;
    pending.insert(next.operands.begin(), next.operands.end());
    pays = pays || next.is<Pad>() || repeated_edge(graph, next);
    const auto* slice = next.as<Slice>();
    NodeId source = id;
    while (!in_memory(source) && is_view(graph[source].op)) source = graph[source].operands[0];
    pays = pays || (next.is<Window>() && !in_memory(source) && !graph[source].facts.uniform);
    if (pays || !slice || slice->steps.empty() || in_memory(source) || graph[source].operands.empty())
      continue;
    slices[source].push_back(slice);
    pays = share_work(slices[source]);
  }
  return pays;
}

std::optional<int64_t> repeated_edge(const Graph& graph, const Node& gather) {
  if (!gather.is<Gather>() || graph[gather.operands[1]].type.rank() != 1) return std::nullopt;
  const Dim& extent = graph[gather.operands[0]].type.shape[gather.as<Gather>()->axis];
  if (const auto* constant = graph[gather.operands[1]].as<Constant>())
    return extent.constant() > 1 ? edge_of_constant(constant->value, *extent.constant()) : std::nullopt;
  auto position = beneath_bound(graph, gather.operands[1], ScalarOp::maximum, 0);
  if (position) position = beneath_bound(graph, *position, ScalarOp::minimum, extent - 1);
  if (!position) return std::nullopt;
  const Node& ramp = graph[*position];
  if (ramp.is<Iota>()) return 0;
  if (ramp.op != Op(Elementwise{ScalarOp::add}) || !graph[ramp.operands[0]].is<Iota>()) return std::nullopt;
  const auto start = graph[ramp.operands[1]].facts.uniform;
  return start && Range{-max_extent, 0}.contains(start->as_integer()) ? std::optional(-start->as_integer())
                                                                      : std::nullopt;
}

std::vector<std::optional<Reaches>> reaches_of(const Kernel& kernel) {
  const std::vector<Axes> varying = varying_axes(kernel);
  std::vector<std::optional<Reaches>> reaches(kernel.steps.size());
  std::vector<bool> is_used(kernel.steps.size());
  const auto need = [&](StepId id, std::optional<Reaches> wanted) {
    if (!is_used[id] || !wanted) {
      is_used[id] = true;
      reaches[id] = std::move(wanted);
      return;
    }
    const auto fits = [&](int axis) { return widen((*reaches[id])[axis], (*wanted)[axis]); };
    if (reaches[id] && !std::ranges::all_of(varying[id], fits)) reaches[id].reset();
  };
  for (const Store& store : kernel.stores) need(store.step, Reaches(kernel.rank()));
  for (auto id = static_cast<StepId>(kernel.steps.size()) - 1; id >= 0; --id) {
    if (!is_used[id]) continue;
    std::optional<Reaches> wanted = reaches[id];
    if (const auto* shift = kernel.steps[id].as<step::Shift>(); shift && wanted) {
      Reach& reach = (*wanted)[shift->axis];
      reach = {reach.scale * shift->stride, shift->start + reach.low * shift->stride,
               std::min(reach.halo * shift->stride.range().high, max_extent)};
    }
    // At the border, an edge moves this use against the others.
    if (const auto* edge = kernel.steps[id].as<step::Edge>(); edge && wanted) {
      (*wanted)[edge->axis].low += -edge->margin;
      (*wanted)[edge->axis].halo += 2 * edge->margin;
    }
    for (const StepId operand : kernel.steps[id].operands) need(operand, wanted);
  }
  return reaches;
}

void guard_reads(Kernel& kernel, const std::function<Shape(StepId)>& extents_of) {
  // For each step, the axes along which it may be computed outside its tensor.
  std::vector<std::set<int>> strays(kernel.steps.size());
  for (auto id = static_cast<StepId>(kernel.steps.size()) - 1; id >= 0; --id) {
    const Step& step = kernel.steps[id];
    const Step* first = step.operands.empty() ? nullptr : &kernel.steps[step.operands[0]];
    if (first && first->is<step::Inside>()) strays[id].insert(first->as<step::Inside>()->axis);
    // Little may be needed beneath an edge, and yet a whole vector is computed.
    if (const auto* edge = step.as<step::Edge>()) strays[id].insert(edge->axis);
    for (const StepId operand : step.operands) strays[operand].insert(strays[id].begin(), strays[id].end());
  }
  std::vector<StepId> renamed;
  for (Step& step : std::exchange(kernel.steps, {})) {
    const auto id = static_cast<StepId>(renamed.size());
    for (StepId& operand : step.operands) operand = renamed[operand];
    renamed.push_back(kernel.add(step));
    if (!buffer_read_by(step)) continue;
    for (const int axis : axes_of(*affine_of(step))) {
      if (strays[id].contains(axis))
        renamed.back() = kernel.add(
            {step::Edge{axis, extents_of(id)[axis], /*is_guard=*/true}, {renamed.back()}, step.dtype});
    }
  }
  for (Store& store : kernel.stores) store.step = renamed[store.step];
}

}  // namespace primfuse
