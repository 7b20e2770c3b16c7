#pragma once

#include <optional>

#include "decomp/broadcast.h"

// Composite arithmetic.

namespace primfuse {

/// The sum of tensors of one shape, from left to right.
Tensor add_n(const Tensors& inputs);
/// `y` is a number. elementwise_pow takes a tensor there.
Tensor pow(Tensor x, Scalar y);
Tensor sqrt(Tensor x);
Tensor rsqrt(Tensor x);
Tensor square(Tensor x);
Tensor reciprocal(Tensor x);
/// NaN stays. Where min > max the result is max. A bound may have any dtype, or lie beyond that of x.
Tensor clip(Tensor x, const std::optional<TensorLike>& min, const std::optional<TensorLike>& max);
/// 0 where x is negative, y where it is zero, and 1 where it is positive. NaN stays.
Tensor heaviside(Tensor x, const TensorLike& y);
/// x + weight * (y - x), which is exactly y at a weight of 1.
Tensor lerp(Tensor x, Tensor y, const TensorLike& weight);

}  // namespace primfuse
