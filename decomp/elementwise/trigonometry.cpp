#include <cmath>
#include <limits>
#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/elementwise/pairs.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"

namespace primfuse {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

/// Above this, exp(-x) vanishes beside exp(x), even in f64.
constexpr double one_sided = 20;
/// Above this, 1 vanishes beside x * x, even in f64.
constexpr double huge = 1e9;

/// The odd function that is `of_magnitude` for positive x. Zero keeps its sign.
Tensor odd(Tensor x, Tensor (*of_magnitude)(Tensor)) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor y = of_magnitude(abs(wide));
    const Tensor negated = -y;
    const Tensor unless_negative = where(equal(wide, 0), wide, y);
    return where(less_than(wide, 0), negated, unless_negative);
  });
}

/// exp(x) / 2 for large x, also where exp(x) itself overflows, and `moderate` elsewhere.
Tensor half_exp_if_large(Tensor x, Tensor moderate) {
  // ln 2 to 17 binary places subtracts exactly, and a last product makes up for the rest of it.
  constexpr double most_of_ln2 = 90852 * 0x1p-17;
  constexpr double rest_of_ln2 = 1.4286068203094172e-6;
  const Tensor nearly = exp(x - most_of_ln2);
  const Tensor large = where(isinf(nearly), nearly, multiply_add(nearly, std::expm1(-rest_of_ln2), nearly));
  return where(greater_than(x, one_sided), large, moderate);
}

/// log(2 x) for huge x, and `moderate` elsewhere.
Tensor log_twice_if_huge(Tensor x, Tensor moderate) {
  const Tensor large = log(x) + ln2;
  return where(greater_than(x, huge), large, moderate);
}

/// What the f64 `pi` lacks.
constexpr double rest_of_pi = 1.2246467991473532e-16;

Pair times_pi(Tensor like, double factor) { return pair_like(like, factor * pi, factor * rest_of_pi); }

/// The Taylor series of atan, with the terms that |x| <= tan(pi / 8) needs.
Pair atan_series(const Pair& x) {
  const int terms = x.low ? 21 : 9;
  const Tensor step = -square(x.high);
  Tensor series = full_like(step, 1.0 / (2 * terms - 1));
  for (int k = terms - 2; k >= 1; --k) series = multiply_add(series, step, 1.0 / (2 * k + 1));
  const Tensor cubed = x.high * step;
  if (!x.low) return multiply_add(cubed, series, x.high);
  return {x.high, multiply_add(cubed, series, multiply_add(*x.low, step, *x.low))};
}

/// The angle of the point (run, rise), neither of which is negative. It turns by 0, pi / 4 or pi / 2,
/// whichever leaves the smallest angle.
Pair angle_of(const Pair& rise, const Pair& run) {
  const Tensor steep = rise.high > run.high * (std::numbers::sqrt2 + 1);
  const Tensor shallow = rise.high < run.high * (std::numbers::sqrt2 - 1);
  const auto pick = [&](const Pair& if_shallow, const Pair& between, const Pair& if_steep) {
    return pair_where(steep, if_steep, pair_where(shallow, if_shallow, between));
  };
  const Pair gap = pair_difference(rise, run), both = pair_sum(rise, run);
  const Pair back{-run.high, run.low ? std::optional(-*run.low) : std::nullopt};
  const Pair up = pick(rise, gap, back), across = pick(run, both, rise);
  const Pair turns[] = {times_pi(run.high, 0), times_pi(run.high, 0.25), times_pi(run.high, 0.5)};
  const Pair turn = pick(turns[0], turns[1], turns[2]);
  return pair_sum(turn, atan_series(pair_quotient(up, across)));
}

/// sqrt(1 - a^2)
Pair cosine_for_sine(Tensor a) {
  const Pair one = pair_like(a, 1);
  const Pair gap = pair_difference(one, a);
  return pair_root(pair_product(gap, pair_sum(one, a)));
}

/// The angle where `mirrored` is false, and pi less the angle where it is true.
Tensor mirrored_where(Tensor mirrored, const Pair& angle) {
  return pair_where(mirrored, pair_difference(times_pi(angle.high, 1), angle), angle).rounded();
}

Tensor log1p_of(const Pair& x) {
  const Tensor most = log1p(x.high);
  return x.low ? most + *x.low / (1 + x.high) : most;
}

/// pi / 2 in parts, all but the last of which have exact products with a count of up to 2^20.
constexpr double quarter_turn[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
constexpr double largest_moderate_angle = 0x1p20;

/// 1 / first! - squared / (first + 2)! + ..., with the terms that angles of up to pi / 4 need.
Tensor alternating_series(Tensor squared, int first) {
  const Tensor step = -squared;
  Tensor series = full_like(step, 1 / std::tgamma(first + 15));
  for (int k = first + 12; k >= first; k -= 2) series = multiply_add(series, step, 1 / std::tgamma(k + 1));
  return series;
}

/// In f64, where the quotient of a rounded sine and cosine could be over 2 ULP off.
Tensor moderate_tan(Tensor x) {
  const Tensor turns = round(x * (2 / pi));
  Pair rest = x;
  for (const double part : quarter_turn) rest = pair_difference(rest, turns * part);
  const Pair r = pair_sum(rest.high, *rest.low), squared = pair_product(r, r);
  const Tensor cubed = r.high * squared.high, fourth = square(squared.high);
  const Tensor beyond_r = *r.low - cubed * alternating_series(squared.high, 3);
  const Pair sine = pair_sum(r.high, beyond_r);
  const Tensor half_squared = squared.high * 0.5;
  const Pair start = pair_difference(pair_like(x, 1), {half_squared, *squared.low * 0.5});
  const Pair cosine = pair_sum(start, fourth * alternating_series(squared.high, 4));
  const Tensor is_odd = round(turns * 0.5) * 2 != turns;
  const Pair above = pair_where(is_odd, cosine, sine);
  const Tensor ratio = pair_quotient(above, pair_where(is_odd, sine, cosine)).rounded(), opposite = -ratio;
  return where(is_odd, opposite, ratio);
}

/// Also for -0.
Tensor has_sign_bit(Tensor x) { return bitcast(x, x.dtype() == DType::f64 ? DType::i64 : DType::i32) < 0; }

/// y, which is a function of x with this slope. The derivative of its approximation would be slow and rough.
Tensor with_slope(Tensor x, Tensor y, Tensor (*slope)(Tensor x)) {
  return with_derivative(y, x,
                         [slope](const Backward& at) { return chain_product(at.g, in_f32(at.x[0], slope)); });
}

Tensor one_less_square(Tensor x) {
  const Tensor below = 1 - x;
  return below * (1 + x);
}

}  // namespace

Tensor tan(Tensor x) {
  const Tensor y = in_f32(x, [](Tensor wide) {
    const Tensor sine = sin(wide), quotient = sine / cos(wide);
    if (wide.dtype() != DType::f64) return quotient;
    const Tensor closer = odd(wide, moderate_tan);
    return where(abs(wide) < largest_moderate_angle, closer, quotient);
  });
  return with_slope(x, y, [](Tensor v) { return 1 + square(tan(v)); });
}

Tensor asin(Tensor x) {
  const Tensor y = odd(x, [](Tensor a) { return angle_of(a, cosine_for_sine(a)).rounded(); });
  return with_slope(x, y, [](Tensor v) { return rsqrt(one_less_square(v)); });
}

Tensor acos(Tensor x) {
  const Tensor y = in_f32(require_real(x), [](Tensor wide) {
    const Tensor a = abs(wide), negative = wide < 0;
    return mirrored_where(negative, angle_of(cosine_for_sine(a), a));
  });
  return with_slope(x, y, [](Tensor v) { return -rsqrt(one_less_square(v)); });
}

Tensor atan(Tensor x) {
  const Tensor y = odd(x, [](Tensor a) { return angle_of(a, pair_like(a, 1)).rounded(); });
  return with_slope(x, y, [](Tensor v) { return 1 / (1 + square(v)); });
}

Tensor atan2(const TensorLike& y, const TensorLike& x) {
  const Tensors point = broadcast_together({y, x});
  return in_f32(require_real(point[0]), [&](Tensor up) {
    const Tensor across = widened(point[1]);
    const Tensor rise = abs(up), run = abs(across);
    // Two infinities make the diagonal, and two zeros lie on the axis.
    const Tensor of_equals = cast(rise > 0, up.dtype()), ratio = rise / run;
    const Tensor slope = where(rise == run, of_equals, ratio), leftwards = has_sign_bit(across);
    const Tensor angle = mirrored_where(leftwards, angle_of(slope, pair_like(slope, 1)));
    const Tensor opposite = -angle;
    return with_derivative(where(has_sign_bit(up), opposite, angle), {up, across}, [](const Backward& at) {
      const Tensor length = hypot(at.x[0], at.x[1]), per_length = chain_quotient(at.g, length);
      return Cotangents{chain_product(chain_quotient(at.x[1], length), per_length),
                        chain_product(chain_quotient(-at.x[0], length), per_length)};
    });
  });
}

Tensor sinh(Tensor x) {
  const Tensor y = odd(x, [](Tensor a) {
    const Tensor t = expm1(a);
    return half_exp_if_large(a, pair_sum(t, pair_quotient(t, pair_sum(t, pair_like(t, 1)))).rounded() * 0.5);
  });
  return with_slope(x, y, [](Tensor v) { return cosh(v); });
}

Tensor cosh(Tensor x) {
  const Tensor y = in_f32(require_real(x), [](Tensor wide) {
    const Tensor a = abs(wide);
    const Tensor e = exp(a);
    return half_exp_if_large(a, (e + 1 / e) * 0.5);
  });
  return with_slope(x, y, [](Tensor v) { return sinh(v); });
}

Tensor asinh(Tensor x) {
  const Tensor y = odd(x, [](Tensor a) {
    const Pair one = pair_like(a, 1), squared = pair_product(a, a);
    const Pair excess = pair_quotient(squared, pair_sum(one, pair_root(pair_sum(one, squared))));
    return log_twice_if_huge(a, log1p_of(pair_sum(a, excess)));
  });
  return with_slope(x, y, [](Tensor v) { return 1 / hypot(v, 1); });
}

Tensor acosh(Tensor x) {
  const Tensor y = in_f32(require_real(x), [](Tensor wide) {
    const Tensor t = wide - 1;
    const Tensor y = log_twice_if_huge(
        wide, log1p_of(pair_sum(t, pair_root(pair_product(t, pair_sum(t, pair_like(t, 2)))))));
    // Far below -1 the sum cancels to a number, where NaN is due.
    return where(less_than(wide, 1), std::numeric_limits<double>::quiet_NaN(), y);
  });
  return with_slope(x, y, [](Tensor v) { return rsqrt(-one_less_square(v)); });
}

Tensor atanh(Tensor x) {
  const Tensor y = odd(x, [](Tensor a) {
    const Tensor twice = 2 * a;
    return 0.5 * log1p_of(pair_quotient(twice, pair_difference(pair_like(a, 1), a)));
  });
  return with_slope(x, y, [](Tensor v) { return 1 / one_less_square(v); });
}

void add_trigonometry_rules(Rules& rules) {
  rules.add("tan", tan, "x");
  rules.add("asin", asin, "x");
  rules.add("acos", acos, "x");
  rules.add("atan", atan, "x");
  rules.add("atan2", atan2, "x", "y");
  rules.add("sinh", sinh, "x");
  rules.add("cosh", cosh, "x");
  rules.add("asinh", asinh, "x");
  rules.add("acosh", acosh, "x");
  rules.add("atanh", atanh, "x");
}

}  // namespace primfuse
