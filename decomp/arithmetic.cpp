#include "decomp/arithmetic.h"

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// A bound of clip, in the dtype of x.
TensorLike as_bound(const TensorLike& bound, Tensor x) {
  return bound.tensor() ? cast(*bound.tensor(), x.dtype()) : bound;
}

}  // namespace

Tensor add_n(const Tensors& inputs) {
  if (inputs.empty()) fail("needs at least one tensor, got []");
  Tensor total = inputs[0];
  for (const Tensor& next : std::span(inputs).subspan(1))
    total = prim::elementwise(ScalarOp::add, {total, next});
  return total;
}

Tensor pow(Tensor x, Scalar y) {
  return in_f32(x, [&](Tensor wide) { return elementwise_pow(wide, y); });
}

Tensor sqrt(Tensor x) { return pow(require_real(x), literal(0.5)); }
Tensor rsqrt(Tensor x) { return pow(require_real(x), literal(-0.5)); }
Tensor square(Tensor x) { return x * x; }
Tensor reciprocal(Tensor x) { return 1 / x; }

Tensor clip(Tensor x, const std::optional<TensorLike>& min, const std::optional<TensorLike>& max) {
  if (min) x = maximum(x, as_bound(*min, x));
  if (max) x = minimum(x, as_bound(*max, x));
  return x;
}

void add_arithmetic_rules(Rules& rules) {
  rules.add("add_n", add_n, "inputs");
  rules.add("pow", pow, "x", "y");
  rules.add("sqrt", sqrt, "x");
  rules.add("rsqrt", rsqrt, "x");
  rules.add("square", square, "x");
  rules.add("reciprocal", reciprocal, "x");
  rules.add("clip", clip, "x", "min", "max");
}

}  // namespace primfuse
