#pragma once

#include "ir/graph.h"

// Linear quantization: an integer q stands for (q - zero_point) * scale. Scales and zero points broadcast to
// the tensor that they describe.

namespace primfuse {

struct Quantized {
  Tensor values, scale, zero_point;
};

/// round(steps) + zero_point, with ties to even, saturated to the integer dtype of the zero point.
Tensor quantize_steps(Tensor steps, Tensor zero_point);
/// To u8, with one f32 scale that covers 0 and all of x. The scale of zeros is 1.
Quantized quantize_dynamically(Tensor x);
/// values - zero_point in i32. They must share an integer dtype.
Tensor centered(Tensor values, Tensor zero_point);
/// In f32, or in f64 if the scale is.
Tensor dequantize(const Quantized& x);

}  // namespace primfuse
