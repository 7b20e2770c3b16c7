#pragma once

#include "ir/graph.h"

/// The primitives as functions. Each appends exactly one node; ir/ops.h says what it means.
namespace primfuse::prim {

inline Tensor constant(Graph& graph, Array value) { return graph.add(Constant{std::move(value)}); }
inline Tensor full(Graph& graph, Shape shape, std::variant<Scalar, Dim> value) {
  return graph.add(Full{std::move(shape), std::move(value)});
}
inline Tensor iota(Graph& graph, Dim extent) { return graph.add(Iota{std::move(extent)}); }

/// `op` on at least one operand.
inline Tensor append(Op op, const Tensors& operands) {
  if (operands.empty()) fail("{} needs at least one tensor", name_of(op));
  return operands[0].graph().add(std::move(op), operands);
}

inline Tensor elementwise(ScalarOp op, const Tensors& operands) { return append(Elementwise{op}, operands); }
inline Tensor cast(Tensor x, DType to) { return append(Cast{to}, {x}); }
inline Tensor bitcast(Tensor x, DType to) { return append(Bitcast{to}, {x}); }
inline Tensor reshape(Tensor x, Shape shape) { return append(Reshape{std::move(shape)}, {x}); }
inline Tensor transpose(Tensor x, Axes order) { return append(Transpose{std::move(order)}, {x}); }
inline Tensor expand(Tensor x, Shape shape) { return append(Expand{std::move(shape)}, {x}); }
inline Tensor slice(Tensor x, std::vector<Dim> starts, Ints steps, Shape shape) {
  return append(Slice{std::move(starts), std::move(steps), std::move(shape)}, {x});
}
inline Tensor window(Tensor x, int axis, Dim count, Dim size, int64_t stride, int64_t dilation) {
  return append(Window{axis, std::move(count), std::move(size), stride, dilation}, {x});
}
inline Tensor pad(Tensor x, Shape before, Shape after, Scalar value) {
  return append(Pad{std::move(before), std::move(after), value}, {x});
}
inline Tensor concat(const Tensors& pieces, int axis) { return append(Concat{axis}, pieces); }
inline Tensor gather(Tensor data, Tensor indices, int axis) { return append(Gather{axis}, {data, indices}); }
inline Tensor gather_clamped(Tensor data, Tensor indices, int axis) {
  return append(Gather{axis, true}, {data, indices});
}
inline Tensor draw(Graph& graph) { return graph.add(Draw{}); }
inline Tensor scatter(Tensor data, Tensor indices, Tensor updates, int axis,
                      std::optional<ScalarOp> combine) {
  return append(Scatter{axis, combine}, {data, indices, updates});
}
inline Tensor scan(ScalarOp op, Tensor x, int axis) { return append(Scan{op, axis}, {x}); }
inline Tensor sort(Tensor keys, Dim count) { return append(Sort{std::move(count)}, {keys}); }
inline Tensor reduce(ScalarOp op, Tensor x, Axes axes) { return append(Reduce{op, std::move(axes)}, {x}); }
inline Tensor dot(Tensor a, Tensor b, int batch_rank, int contracted_rank) {
  if (is_half(a.dtype())) fail("the primitive dot does not take {}: cast it to f32", a.dtype());
  return append(Dot{batch_rank, contracted_rank}, {a, b});
}

}  // namespace primfuse::prim
