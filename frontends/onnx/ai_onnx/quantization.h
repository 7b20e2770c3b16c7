#pragma once

#include "frontends/onnx/node.h"

// What the quantized ops of all domains share.

namespace primfuse {

/// That input, or 0 if it is left out.
Tensor zero_point(const OnnxNode& n, int position, DType dtype);
/// A scale or zero point as a scalar. Throws Error if it has several elements.
Tensor per_tensor(Tensor parameter);
/// A scale or zero point of the right operand of a product, ready to broadcast.
Tensor per_column(Tensor parameter);
/// (a - a_zero) times (b - b_zero), in i32.
Tensor integer_product(Tensor a, Tensor a_zero, Tensor b, Tensor b_zero);

}  // namespace primfuse
