// Moves a transpose of a computed value below the ops that do not care for the order of axes. There it may
// meet its inverse, which is how a chain of convolutions keeps its channels last.

#include "passes/rewrites/rewrites.h"
#include "passes/rewrites/uses.h"

namespace primfuse::rewrites {
namespace {

Axes inverse(const Axes& order) {
  Axes back(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return back;
}

Shape permuted(const Shape& shape, const Axes& order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

bool is_computed(const Tensor& x) { return !x.graph()[beneath_views(x.graph(), x.id())].operands.empty(); }

/// The order by which all operands are transposed, if they agree. A broadcast fits any order.
std::optional<Axes> shared_order(const Tensors& operands) {
  std::optional<Axes> order;
  for (const Tensor& x : operands) {
    if (x.node().is<Full>() || x.node().is<Expand>()) continue;
    const auto* transpose = x.producer_as<Transpose>();
    if (!transpose || !is_computed(x) || (order && *order != transpose->order)) return std::nullopt;
    order = transpose->order;
  }
  return order;
}

}  // namespace

// gather(transpose(a, p), i) -> transpose(gather(a, i), p), for a vector i
std::optional<Tensor> sink_below_gather(Gather op, const Tensors& operands, const Emit& emit) {
  const auto order = shared_order({operands[0]});
  if (!order || operands[1].rank() != 1) return std::nullopt;
  op.axis = (*order)[op.axis];
  return emit(Transpose{*order}, {emit(op, {operands[0].operand(0), operands[1]})});
}

// f(transpose(a, p), transpose(b, p)) -> transpose(f(a, b), p);  transpose(expand(a)) -> expand(transpose(a))
std::optional<Tensor> sink_transposes(const Tensor& x, const Emit& emit) {
  const Node& node = x.node();
  if (node.is<Transpose>() && x.operand(0).node().is<Expand>()) {
    return emit(Expand{x.shape()}, {emit(node.op, {x.operand(0).operand(0)})});
  }
  if (!node.is<Elementwise>() && !node.is<Cast>() && !node.is<Concat>() && !node.is<Pad>())
    return std::nullopt;
  Tensors operands = operands_of(x);
  const auto order = shared_order(operands);
  if (!order) return std::nullopt;

  const Axes back = inverse(*order);
  for (Tensor& operand : operands) {
    const auto* full = operand.producer_as<Full>();
    operand =
        full ? emit(Full{permuted(full->shape, back), full->value}, {}) : emit(Transpose{back}, {operand});
  }
  Op op = node.op;
  if (auto* concat = std::get_if<Concat>(&op)) concat->axis = (*order)[concat->axis];
  if (auto* pad = std::get_if<Pad>(&op))
    *pad = {permuted(pad->before, back), permuted(pad->after, back), pad->value};
  return emit(Transpose{*order}, {emit(op, operands)});
}

}  // namespace primfuse::rewrites
