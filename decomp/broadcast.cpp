#include "decomp/broadcast.h"

#include <algorithm>

#include "decomp/elementwise.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Shape with_leading_ones(const Shape& shape, size_t rank) {
  return concatenated(Shape(rank - shape.size(), 1), shape);
}

}  // namespace

DType TensorLike::own_dtype() const {
  if (tensor()) return tensor()->dtype();
  const auto* number = std::get_if<Scalar>(&value);
  if (!number) return DType::i64;
  return is_real(number->dtype()) ? DType::f32 : number->dtype();
}

Scalar checked_cast(Scalar number, DType dtype) {
  const Scalar converted = number.cast(dtype);
  if (is_real(dtype) || converted.as_real() == number.as_real()) return converted;
  fail("the number {} is no value of {}: cast the tensor to a type that holds it", number, dtype);
}

Shape broadcast_shapes(Graph& graph, const Shape& a, const Shape& b) {
  const auto message = [&] { return fmt::format("cannot broadcast {} with {}", a, b); };
  const size_t rank = std::max(a.size(), b.size());
  const Shape other = with_leading_ones(b, rank);
  Shape result = with_leading_ones(a, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    result[axis] = graph.constraints().broadcast(result[axis], other[axis], message);
  }
  return graph.constraints().canonical(result);
}

Tensor broadcast_to(Tensor x, const Shape& shape) {
  if (x.rank() > std::ssize(shape)) fail("cannot broadcast {} to {}, which has fewer axes", x.type(), shape);
  if (x.rank() < std::ssize(shape)) x = prim::reshape(x, with_leading_ones(x.shape(), shape.size()));
  // Asked first, because an equality that it records can leave nothing to repeat.
  const TensorType expanded = Expand{shape}.infer({{x.type()}}, x.graph().constraints());
  return x.shape() == x.graph().constraints().canonical(expanded.shape) ? x : prim::expand(x, shape);
}

Tensor full(Graph& graph, const Shape& shape, const TensorLike& value, DType dtype) {
  if (const Tensor* x = value.tensor())
    return broadcast_to(x->dtype() == dtype ? *x : cast(*x, dtype), shape);
  if (const auto* number = std::get_if<Scalar>(&value.value)) {
    return prim::full(graph, shape, checked_cast(*number, dtype));
  }
  const Dim dim = graph.constraints().canonical(std::get<Dim>(value.value));
  if (dim.constant()) return prim::full(graph, shape, Scalar::integer(*dim.constant(), dtype));
  return cast(prim::full(graph, shape, dim), dtype);
}

Tensor full_like(Tensor x, const TensorLike& value) { return full(x.graph(), x.shape(), value, x.dtype()); }

Tensors broadcast_together(const std::vector<TensorLike>& operands) {
  const auto first = std::ranges::find_if(operands, [](const TensorLike& x) { return x.tensor(); });
  if (first == operands.end()) fail("needs a tensor among its operands, got only numbers");
  const Tensor lead = *first->tensor();
  Shape shape = lead.shape();
  for (const TensorLike& operand : std::span(first + 1, operands.end())) {
    const Tensor* x = operand.tensor();
    if (!x) continue;
    if (x->dtype() != lead.dtype()) {
      fail("needs operands of one dtype, got {} and {}: cast one of them", lead.type(), x->type());
    }
    shape = broadcast_shapes(lead.graph(), shape, x->shape());
  }
  Tensors result;
  for (const TensorLike& operand : operands)
    result.push_back(full(lead.graph(), shape, operand, lead.dtype()));
  return result;
}

}  // namespace primfuse
