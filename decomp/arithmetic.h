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
/// NaN stays. Where min > max the result is max.
Tensor clip(Tensor x, const std::optional<TensorLike>& min, const std::optional<TensorLike>& max);

}  // namespace primfuse
