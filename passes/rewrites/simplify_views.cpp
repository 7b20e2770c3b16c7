// Rewrites of the ops that only move elements.

#include <algorithm>
#include <cmath>

#include "passes/rewrites/rewrites.h"

namespace primfuse::rewrites {
namespace {

using Result = std::optional<Tensor>;

// reshape(x, x.shape) -> x;  reshape(reshape(x, a), b) -> reshape(x, b)
Result simplified(const Reshape& op, const Tensor& x, const Emit& emit) {
  if (op.shape == x.shape()) return x;
  if (x.node().is<Reshape>()) return emit(op, {x.operand(0)});
  return std::nullopt;
}

// transpose(transpose(x, p), q) -> transpose(x, p[q]);  moving only axes of extent 1 -> reshape
Result simplified(const Transpose& op, const Tensor& x, const Emit& emit) {
  if (const auto* inner = x.producer_as<Transpose>()) {
    Axes order;
    for (const int axis : op.order) order.push_back(inner->order[axis]);
    return emit(Transpose{order}, {x.operand(0)});
  }
  Axes moved;
  Shape shape;
  for (const int axis : op.order) {
    shape.push_back(x.dim(axis));
    if (shape.back() != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved) ? Result(emit(Reshape{shape}, {x})) : std::nullopt;
}

// expand(x, x.shape) -> x;  expand(expand(x, a), b) -> expand(x, b)
Result simplified(const Expand& op, const Tensor& x, const Emit& emit) {
  if (op.shape == x.shape()) return x;
  if (x.node().is<Expand>()) return emit(op, {x.operand(0)});
  return std::nullopt;
}

// slice(concat(a, b, ...)) -> slice(b), where it lies within b
Result slice_of_concat(Slice op, const Tensor& x, int axis, const Emit& emit) {
  if (op.steps[axis] != 1) return std::nullopt;
  for (const Tensor& piece : operands_of(x)) {
    Dim& start = op.starts[axis];
    if (!provably_at_most(0, start)) break;
    if (provably_at_most(start + op.shape[axis], piece.dim(axis))) return emit(op, {piece});
    start = start - piece.dim(axis);
  }
  return std::nullopt;
}

// slice(x, everything) -> x;  slice(slice(x, a), b) -> slice(x, b within a)
Result simplified(const Slice& op, const Tensor& x, const Emit& emit) {
  const bool forwards = std::ranges::all_of(op.steps, [](int64_t step) { return step == 1; });
  if (forwards && op.shape == x.shape()) return x;
  if (const auto* concat = x.producer_as<Concat>()) return slice_of_concat(op, x, concat->axis, emit);
  const auto* inner = x.producer_as<Slice>();
  if (!inner) return std::nullopt;
  Slice merged = op;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::abs(static_cast<double>(op.steps[axis]) * inner->steps[axis]) > max_extent) return std::nullopt;
    merged.starts[axis] = inner->starts[axis] + op.starts[axis] * inner->steps[axis];
    merged.steps[axis] = op.shape[axis] == 1 ? 1 : *(Dim(op.steps[axis]) * inner->steps[axis]).constant();
  }
  return emit(merged, {x.operand(0)});
}

// pad(x, nothing) -> x
Result simplified(const Pad& op, const Tensor& x) {
  const Shape nothing(x.rank());
  return op.before == nothing && op.after == nothing ? Result(x) : std::nullopt;
}

// Windows of one element -> reshape(slice(x))
Result simplified(const Window& op, const Tensor& result, const Emit& emit) {
  if (op.size != 1) return std::nullopt;
  const Tensor x = result.operand(0);
  Slice taken{Shape(x.rank()), Ints(x.rank(), 1), x.shape()};
  taken.steps[op.axis] = op.stride;
  taken.shape[op.axis] = op.count;
  return emit(Reshape{result.shape()}, {emit(taken, {x})});
}

// concat(a, empty, b) -> concat(a, b);  concat(a) -> a
Result simplified(const Concat& op, Tensors pieces, const Emit& emit) {
  if (pieces.size() == 1) return pieces[0];
  const auto dropped = std::erase_if(pieces, [&](const Tensor& piece) { return piece.dim(op.axis) == 0; });
  return dropped > 0 ? Result(emit(op, pieces)) : std::nullopt;
}

// gather(x, i) -> reshape(x[i : i + 1]), where i is one index whose sign is known
Result simplified(const Gather& op, const Tensor& result, const Emit& emit) {
  const Tensor x = result.operand(0);
  const auto indices = result.operand(1).data();
  if (op.clamps || !indices || indices->size() != 1) return std::nullopt;
  const Dim& index = indices->front();
  const bool from_end = provably_at_most(index, -1);
  if (!from_end && !provably_at_most(0, index)) return std::nullopt;
  Slice one{Shape(x.rank(), 0), Ints(x.rank(), 1), x.shape()};
  one.starts[op.axis] = from_end ? index + x.dim(op.axis) : index;
  one.shape[op.axis] = 1;
  return emit(Reshape{result.shape()}, {emit(one, {x})});
}

}  // namespace

std::optional<Tensor> simplify_view(const Tensor& x, const Emit& emit) {
  if (const auto* op = x.producer_as<Reshape>()) return simplified(*op, x.operand(0), emit);
  if (const auto* op = x.producer_as<Transpose>()) return simplified(*op, x.operand(0), emit);
  if (const auto* op = x.producer_as<Expand>()) return simplified(*op, x.operand(0), emit);
  if (const auto* op = x.producer_as<Slice>()) return simplified(*op, x.operand(0), emit);
  if (const auto* op = x.producer_as<Pad>()) return simplified(*op, x.operand(0));
  if (const auto* op = x.producer_as<Window>()) return simplified(*op, x, emit);
  if (const auto* op = x.producer_as<Concat>()) return simplified(*op, operands_of(x), emit);
  if (const auto* op = x.producer_as<Gather>()) return simplified(*op, x, emit);
  if (x.node().is<Scatter>() && x.operand(1).dim(0) == 0) return x.operand(0);
  return std::nullopt;
}

}  // namespace primfuse::rewrites
