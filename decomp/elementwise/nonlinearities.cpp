#include "decomp/elementwise/nonlinearities.h"

#include "decomp/elementwise/activations.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/elementwise/rectifiers.h"

namespace primfuse {

Tensor prelu(Tensor x, Tensor slope) {
  const Tensor scaled = x * broadcast_to(slope, x.shape());
  return where(less_than(x, 0), scaled, x);
}

Tensor selu(Tensor x, double scale, double alpha) {
  return in_f32(x, [&](Tensor wide) { return elu(wide, alpha) * scale; });
}

Tensor celu(Tensor x, double alpha) {
  if (alpha == 0) fail("alpha cannot be 0");
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor curve = alpha * expm1(wide / alpha);
    return where(less_than(wide, 0), curve, wide);
  });
}

Tensor mish(Tensor x) {
  return in_f32(x, [](Tensor wide) { return wide * tanh(softplus(wide)); });
}

Tensor swish(Tensor x, double alpha) {
  return in_f32(require_real(x), [&](Tensor wide) { return wide / (1 + exp(wide * -alpha)); });
}

Tensor thresholded_relu(Tensor x, double threshold) {
  return where(greater_than(widened(require_real(x)), threshold), x, 0);
}

Tensor shrink(Tensor x, double threshold, double bias) {
  const Tensor wide = is_real(x.dtype()) ? widened(x) : cast(x, DType::f64);
  const Tensor lowered = wide - bias;
  const Tensor raised = wide + bias;
  const Tensor unless_below = where(greater_than(wide, threshold), lowered, 0);
  return cast(where(less_than(wide, -threshold), raised, unless_below), x.dtype());
}

}  // namespace primfuse
