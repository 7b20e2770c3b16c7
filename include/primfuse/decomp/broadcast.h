#pragma once

#include <concepts>
#include <type_traits>
#include <variant>

#include "ir/graph.h"

namespace primfuse {

/// A C++ number as a program would write it: a Scalar of bool, i64, u64 or f64.
template <typename T>
  requires std::is_arithmetic_v<T>
Scalar literal(T number) {
  if constexpr (std::floating_point<T>) {
    return Scalar::real(number);
  } else {
    constexpr DType dtype = std::same_as<T, bool> ? DType::boolean
                            : std::is_signed_v<T> ? DType::i64
                                                  : DType::u64;
    return Scalar::integer(static_cast<int64_t>(number), dtype);
  }
}

/// A tensor, or a number or dim that takes its dtype and shape from the tensors beside it.
struct TensorLike {
  TensorLike(Tensor tensor) : value(tensor) {}
  TensorLike(Scalar number) : value(number) {}
  TensorLike(Dim dim) : value(std::move(dim)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  TensorLike(T number) : value(literal(number)) {}

  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
  /// The dtype that it has with no tensor beside it: f32 for a real number, i64 for a dim.
  DType own_dtype() const;

  std::variant<Tensor, Scalar, Dim> value;
};

/// The number in `dtype`. Reals round; throws Error if an integer type or bool cannot hold it exactly.
Scalar checked_cast(Scalar number, DType dtype);

/// The shape that both broadcast to, by NumPy's rule.
Shape broadcast_shapes(Graph& graph, const Shape& a, const Shape& b);
/// Adds leading axes to x, and repeats those of extent 1.
Tensor broadcast_to(Tensor x, const Shape& shape);

/// Every element is `value`. A tensor is cast and broadcast.
Tensor full(Graph& graph, const Shape& shape, const TensorLike& value, DType dtype);
Tensor full_like(Tensor x, const TensorLike& value);

/// The operands as tensors of one shape and dtype. At least one must be a tensor, and the tensors must
/// share a dtype, as nothing is promoted.
Tensors broadcast_together(const std::vector<TensorLike>& operands);

}  // namespace primfuse
