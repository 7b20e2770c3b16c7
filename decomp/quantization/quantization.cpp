#include "decomp/quantization/quantization.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/reductions/reductions.h"

namespace primfuse {

Tensor quantize_steps(Tensor steps, Tensor zero_point) {
  const DType dtype = zero_point.dtype();
  if (!is_integer(dtype) || byte_size(dtype) > 2) fail("quantizes to 8 or 16-bit integers, got {}", dtype);
  const Tensor whole = round(widened(steps));
  return cast(whole + full(steps.graph(), steps.shape(), zero_point, whole.dtype()), dtype);
}

Quantized quantize_dynamically(Tensor x) {
  constexpr double levels = 255;
  x = cast(require_real(x), DType::f32);
  const Tensor low = minimum(min(x), 0);
  const Tensor span = maximum(max(x), 0) - low;
  const Tensor scale = where(equal(span, 0), 1, span / levels);
  const Tensor zero_point = cast(round(-low / scale), DType::u8);
  return {quantize_steps(x / scale, zero_point), scale, zero_point};
}

Tensor centered(Tensor values, Tensor zero_point) {
  const DType dtype = values.dtype();
  const bool fits = is_integer(dtype) && (byte_size(dtype) <= 2 || dtype == DType::i32);
  if (!fits || zero_point.dtype() != dtype) {
    fail("needs values and a zero point of one integer dtype that fits in i32, got {} and {}", values.type(),
         zero_point.type());
  }
  const Tensor wide = cast(values, DType::i32);
  return wide - full(values.graph(), values.shape(), zero_point, DType::i32);
}

Tensor dequantize(const Quantized& x) {
  const Tensor scale = broadcast_to(widened(require_real(x.scale)), x.values.shape());
  return cast(centered(x.values, x.zero_point), scale.dtype()) * scale;
}

}  // namespace primfuse
