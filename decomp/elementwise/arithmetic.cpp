#include <cmath>
#include <limits>
#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/elementwise/pairs.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "ir/evaluate.h"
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

/// `per_nat` and `per_octave` are the logarithms of e and of 2, each as two f64.
Tensor log_to_base(Tensor x, std::pair<double, double> per_nat, std::pair<double, double> per_octave) {
  return in_f32(require_real(x), [&](Tensor wide) {
    // The nearest power of two is taken out, so that its part is exact. Its inverse is made from its bits.
    const bool is_f64 = wide.dtype() == DType::f64;
    const int bias = is_f64 ? 1023 : 127, mantissa_bits = is_f64 ? 52 : 23;
    const DType bits = is_f64 ? DType::i64 : DType::i32;
    const Tensor field =
        bitcast(clip(wide * std::numbers::sqrt2, std::ldexp(1, 2 - bias), std::ldexp(1, bias - 1)), bits) >>
        mantissa_bits;
    const Tensor inverse = bitcast((2 * bias - field) << mantissa_bits, wide.dtype());
    const Tensor octaves = cast(cast(field - bias, DType::i32), wide.dtype());
    const Pair whole = pair_product(octaves, pair_like(wide, per_octave.first, per_octave.second));
    const Pair total =
        pair_sum(whole, pair_product(log(wide * inverse), pair_like(wide, per_nat.first, per_nat.second)));
    const Tensor y = total.low ? where(isinf(total.high), total.high, total.rounded()) : total.high;
    return with_derivative(
        y, wide, [per_nat](const Backward& at) { return chain_quotient(at.g * per_nat.first, at.x[0]); });
  });
}

/// Paddle's takes only a number as the exponent, and NumPy's also a tensor.
Tensor pow_rule(Tensor x, const TensorLike& y) {
  const Tensor* exponents = y.tensor();
  const auto known = exponents && exponents->rank() <= x.rank() && element_count(exponents->shape()) == 1
                         ? constant_value(*exponents)
                         : std::nullopt;
  if (known) return pow(x, known->at(0));
  return exponents ? elementwise_pow(x, y) : in_f32(x, [&](Tensor wide) { return elementwise_pow(wide, y); });
}

/// Whether |x - y| <= atol + rtol * |y|, in f64. An infinity is close only to itself.
Tensor isclose(Tensor x, Tensor y, double rtol, double atol, bool equal_nan) {
  const Tensors both = broadcast_together({x, y});
  const Tensor a = cast(both[0], DType::f64), b = cast(both[1], DType::f64);
  const Tensor close = (a == b) | (isfinite(a) & isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)));
  return equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

/// That of a real number, as a point of the complex plane.
Tensor angle(Tensor x) {
  const Tensor unless_negative = where(isnan(require_real(x)), x, 0);
  return without_derivative(where(x < 0, std::numbers::pi, unless_negative));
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
  if (min) x = with_ties_for(0, maximum(x, as_bound(*min, x)));
  if (max) x = with_ties_for(0, minimum(x, as_bound(*max, x)));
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

Tensor hypot(const TensorLike& x, const TensorLike& y) {
  const Tensors sides = broadcast_together({x, y});
  return in_f32(require_real(sides[0]), [&](Tensor wide) {
    const Tensor a = abs(wide), other = widened(sides[1]), b = abs(other);
    const bool is_f64 = wide.dtype() == DType::f64;
    const double large = is_f64 ? 0x1p400 : 0x1p40, lift = is_f64 ? 0x1p600 : 0x1p90;
    const Tensor longer = maximum(a, b);
    const Tensor unless_large = where(longer < 1 / large, full_like(a, lift), 1);
    const Tensor scale = where(longer > large, 1 / lift, unless_large);
    const Tensor u = a * scale, v = b * scale;
    const Tensor length = sqrt(multiply_add(u, u, v * v)) / scale;
    const Tensor infinite = isinf(a);
    const Tensor result = where(infinite | isinf(b), std::numeric_limits<double>::infinity(), length);
    return with_derivative(result, {wide, other}, [](const Backward& at) {
      return Cotangents{at.g * chain_quotient(at.x[0], at.y), at.g * chain_quotient(at.x[1], at.y)};
    });
  });
}

Tensor log2(Tensor x) { return log_to_base(x, {std::numbers::log2e, 2.0355273740931033e-17}, {1, 0}); }
Tensor log10(Tensor x) {
  return log_to_base(x, {std::numbers::log10e, 1.098319650216765e-17},
                     {0.3010299956639812, -2.8037281277851704e-18});
}
Tensor fmax(Tensor x, Tensor y) {
  return where(isnan(x), y, where(isnan(y), x, with_ties_for(0, maximum(x, y))));
}
Tensor fmin(Tensor x, Tensor y) {
  return where(isnan(x), y, where(isnan(y), x, with_ties_for(0, minimum(x, y))));
}

void add_arithmetic_rules(Rules& rules) {
  rules.add("add_n", add_n, "inputs");
  rules.add("angle", angle, "x");
  rules.add("pow", pow_rule, "x", arg("y") = 1.0);
  rules.add("sqrt", sqrt, "x");
  rules.add("rsqrt", rsqrt, "x");
  rules.add("square", square, "x");
  rules.add("reciprocal", reciprocal, "x");
  rules.add("clip", clip, "x", "min", "max");
  rules.add("isclose", isclose, "x", "y", arg("rtol") = 1e-5, arg("atol") = 1e-8, arg("equal_nan") = false);
  rules.add("heaviside", heaviside, "x", "y");
  rules.add("lerp", lerp, "x", "y", "weight");
  rules.add("scale", scale, "x", arg("scale") = 1.0, arg("bias") = 0.0, arg("bias_after_scale") = true);
  rules.add("hypot", hypot, "x", "y");
  rules.add("log2", log2, "x");
  rules.add("log10", log10, "x");
  rules.add("fmax", fmax, "x", "y");
  rules.add("fmin", fmin, "x", "y");
}

}  // namespace primfuse
