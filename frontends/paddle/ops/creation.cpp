// Ops that make tensors from attributes and shapes, or pass one on.

#include "decomp/ops.h"
#include "frontends/paddle/ops.h"
#include "ir/prim.h"

namespace primfuse::paddle {
namespace {

Tensor identity(Tensor x) { return x; }
Tensor assign_out(Tensor x, Tensor /*overwritten*/) { return x; }
Tensor shape32(Tensor x) { return cast(shape_of(x), DType::i32); }

Tensor full_op(Graph& graph, const Shape& shape, Scalar value, DType dtype) {
  return prim::full(graph, shape, value.cast(dtype));
}

Tensor full_with_tensor(Tensor value, const Shape& shape, DType dtype) {
  return broadcast_to(cast(reshape(value, {}), dtype), shape);
}

Tensor empty(Graph& graph, const Shape& shape, DType dtype) { return full(graph, shape, 0, dtype); }
Tensor empty_like(Tensor x, std::optional<DType> dtype) {
  return empty(x.graph(), x.shape(), dtype.value_or(x.dtype()));
}

Tensor assign_value(Graph& graph, const Ints& shape, DType dtype, const std::vector<Scalar>& values) {
  return prim::constant(graph, Array::of(dtype, shape, values));
}

Tensor assign_value_over(Tensor overwritten, const Ints& shape, DType dtype,
                         const std::vector<Scalar>& values) {
  return assign_value(overwritten.graph(), shape, dtype, values);
}

Tensor full_int_array(Graph& graph, const std::vector<Scalar>& values, DType dtype) {
  return assign_value(graph, {std::ssize(values)}, dtype, values);
}

/// The count follows from the bounds, which may be reals and may depend on dims.
Tensor arange_op(Tensor start, Tensor end, Tensor step, DType dtype) {
  Graph& graph = start.graph();
  if (!is_real(start.dtype()) && !is_real(end.dtype()) && !is_real(step.dtype())) {
    return arange(graph, glue::unpack<Dim>(graph, {"start", start}), glue::unpack<Dim>(graph, {"end", end}),
                  glue::unpack<int64_t>(graph, {"step", step}), dtype);
  }
  const auto wide = [](Tensor x) { return cast(reshape(x, {}), DType::f64); };
  const Tensor count = cast(ceil((wide(end) - wide(start)) / wide(step)), DType::i64);
  const Dim extent = max(glue::unpack<Dim>(graph, {"the count of elements", count}), 0);
  return cast(wide(start) + arange(graph, 0, extent, 1, DType::f64) * wide(step), dtype);
}

Tensor linspace(Tensor start, Tensor stop, const Dim& count, DType dtype) {
  const auto wide = [&](Tensor x) { return cast(cast(reshape(x, {}), dtype), DType::f64); };
  const Tensor along = arange(start.graph(), 0, count, 1, DType::f64);
  return cast(wide(start) + along * (wide(stop) - wide(start)) / max(count - 1, 1), dtype);
}

Tensors broadcast_tensors(const Tensors& inputs) {
  Shape shape;
  for (const Tensor& x : inputs) shape = broadcast_shapes(x.graph(), shape, x.shape());
  Tensors results;
  for (const Tensor& x : inputs) results.push_back(broadcast_to(x, shape));
  return results;
}

Tensor sequence_mask(Tensor lengths, const Dim& limit, DType dtype) {
  if (limit.constant().value_or(0) < 0) fail("needs maxlen: without it, the shape depends on data");
  return cast(less_than(arange(lengths.graph(), 0, limit, 1, lengths.dtype()), unsqueeze(lengths, {-1})),
              dtype);
}

}  // namespace

void add_creation_ops(Rules& ops) {
  for (const char* name : {"assign", "memcpy", "print", "share_data"}) ops.add(name, identity, "x");
  ops.add("assign_out_", assign_out, "x", "output");
  ops.add("assign_value", assign_value, "shape", "dtype", "values");
  ops.add("assign_value_", assign_value_over, "output", "shape", "dtype", "values");
  ops.add("shape", shape32, "input");
  ops.add("shape64", shape_of, "input");
  ops.add("full", full_op, "shape", "value", "dtype");
  ops.add("full_int_array", full_int_array, "value", "dtype");
  ops.add("full_with_tensor", full_with_tensor, "value", "shape", "dtype");
  ops.add("empty", empty, "shape", "dtype");
  ops.add("empty_like", empty_like, "x", "dtype");
  ops.add("arange", arange_op, "start", "end", "step", "dtype");
  ops.add("broadcast_tensors", broadcast_tensors, "input");
  ops.add("sequence_mask", sequence_mask, "x", "max_len", "out_dtype");
  ops.add("linspace", linspace, "start", "stop", "number", "dtype");
}

}  // namespace primfuse::paddle
