#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// A bound of clip, in the dtype of x.
TensorLike as_bound(const TensorLike& bound, Tensor x) {
  if (bound.tensor()) return as_lone_value(cast(*bound.tensor(), x.dtype()));
  const auto* number = std::get_if<Scalar>(&bound.value);
  if (!number) return bound;
  const Scalar lowest = Scalar::lowest(x.dtype());
  const Scalar highest = Scalar::highest(x.dtype());
  if (number->as_real() < lowest.as_real()) return lowest;
  return number->as_real() > highest.as_real() ? highest : bound;
}

Tensor log_to_base(Tensor x, double per_nat) {
  return in_f32(x, [&](Tensor wide) { return log(wide) * per_nat; });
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
Tensor reciprocal(Tensor x) { return 1 / require_real(x); }

Tensor clip(Tensor x, const std::optional<TensorLike>& min, const std::optional<TensorLike>& max) {
  if (min) x = maximum(x, as_bound(*min, x));
  if (max) x = minimum(x, as_bound(*max, x));
  return x;
}

Tensor heaviside(Tensor x, const TensorLike& y) {
  const Tensor step = maximum(sign(x), 0);
  return where(equal(x, 0), y, step);
}

Tensor lerp(Tensor x, Tensor y, const TensorLike& weight) {
  const Tensors ends = broadcast_together({require_real(x), y});
  return in_f32(ends[0], [&](Tensor from) {
    const Tensor to = widened(ends[1]);
    const Tensor w = weight.tensor() ? cast(*weight.tensor(), from.dtype()) : full_like(from, weight);
    // Starting from the nearer end keeps both ends exact.
    const Tensor near_start = less_than(abs(w), 0.5);
    const Tensor step = where(near_start, w, w - 1);
    const Tensor distance = to - from;
    return multiply_add(step, distance, where(near_start, from, to));
  });
}

Tensor scale(Tensor x, const TensorLike& factor, Scalar bias, bool bias_after_scale) {
  return in_f32(x, [&](Tensor wide) {
    const Tensor times =
        full(x.graph(), {}, factor.tensor() ? reshape(*factor.tensor(), {}) : factor, wide.dtype());
    const Scalar term = bias.cast(wide.dtype());
    if (term.as_real() == 0) return wide * times;
    return bias_after_scale ? wide * times + term : (wide + term) * times;
  });
}

Tensor log2(Tensor x) { return log_to_base(x, std::numbers::log2e); }
Tensor log10(Tensor x) { return log_to_base(x, std::numbers::log10e); }
Tensor fmax(Tensor x, Tensor y) { return where(isnan(x), y, where(isnan(y), x, maximum(x, y))); }
Tensor fmin(Tensor x, Tensor y) { return where(isnan(x), y, where(isnan(y), x, minimum(x, y))); }

void add_arithmetic_rules(Rules& rules) {
  rules.add("add_n", add_n, "inputs");
  rules.add("pow", pow, "x", arg("y") = 1.0);
  rules.add("sqrt", sqrt, "x");
  rules.add("rsqrt", rsqrt, "x");
  rules.add("square", square, "x");
  rules.add("reciprocal", reciprocal, "x");
  rules.add("clip", clip, "x", "min", "max");
  rules.add("heaviside", heaviside, "x", "y");
  rules.add("lerp", lerp, "x", "y", "weight");
  rules.add("scale", scale, "x", arg("scale") = 1.0, arg("bias") = 0.0, arg("bias_after_scale") = true);
  rules.add("log2", log2, "x");
  rules.add("log10", log10, "x");
  rules.add("fmax", fmax, "x", "y");
  rules.add("fmin", fmin, "x", "y");
}

}  // namespace primfuse
