#include <cmath>
#include <limits>
#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/families.h"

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

/// The Taylor series of atan, with the terms that |x| <= tan(pi / 8) needs.
Tensor atan_series(Tensor x) {
  const int terms = x.dtype() == DType::f64 ? 20 : 9;
  const Tensor step = -square(x);
  Tensor series = full_like(x, 1.0 / (2 * terms - 1));
  for (int k = terms - 2; k >= 0; --k) series = multiply_add(series, step, 1.0 / (2 * k + 1));
  return x * series;
}

/// For x >= 0: turns by 0, pi / 4 or pi / 2, whichever leaves the smallest angle.
Tensor positive_atan(Tensor x) {
  const Tensor steep = greater_than(x, std::numbers::sqrt2 + 1);
  const Tensor shallow = less_than(x, std::numbers::sqrt2 - 1);
  const auto pick = [&](const TensorLike& if_shallow, Tensor between, const TensorLike& if_steep) {
    return where(steep, if_steep, where(shallow, if_shallow, between));
  };
  const Tensor rise = pick(x, x - 1, -1);
  const Tensor run = pick(1, x + 1, x);
  const Tensor turn = pick(0, full_like(x, pi / 4), pi / 2);
  return turn + atan_series(rise / run);
}

}  // namespace

Tensor tan(Tensor x) {
  return in_f32(x, [](Tensor wide) {
    const Tensor sine = sin(wide);
    return sine / cos(wide);
  });
}

Tensor asin(Tensor x) {
  return odd(x, [](Tensor a) {
    const Tensor gap = 1 - a;
    return positive_atan(a / sqrt(gap * (1 + a)));
  });
}

Tensor acos(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) {
    const Tensor gap = 1 - wide;
    return 2 * positive_atan(sqrt(gap / (1 + wide)));
  });
}

Tensor atan(Tensor x) { return odd(x, positive_atan); }

Tensor sinh(Tensor x) {
  return odd(x, [](Tensor a) {
    const Tensor t = expm1(a);
    return half_exp_if_large(a, (t + t / (t + 1)) * 0.5);
  });
}

Tensor cosh(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) {
    const Tensor a = abs(wide);
    const Tensor e = exp(a);
    return half_exp_if_large(a, (e + 1 / e) * 0.5);
  });
}

Tensor asinh(Tensor x) {
  return odd(x, [](Tensor a) {
    const Tensor squared = square(a);
    return log_twice_if_huge(a, log1p(a + squared / (1 + sqrt(1 + squared))));
  });
}

Tensor acosh(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) {
    const Tensor t = wide - 1;
    const Tensor y = log_twice_if_huge(wide, log1p(t + sqrt(t * (t + 2))));
    // Far below -1 the sum cancels to a number, where NaN is due.
    return where(less_than(wide, 1), std::numeric_limits<double>::quiet_NaN(), y);
  });
}

Tensor atanh(Tensor x) {
  return odd(x, [](Tensor a) { return 0.5 * log1p(2 * (a / (1 - a))); });
}

void add_trigonometry_rules(Rules& rules) {
  rules.add("tan", tan, "x");
  rules.add("asin", asin, "x");
  rules.add("acos", acos, "x");
  rules.add("atan", atan, "x");
  rules.add("sinh", sinh, "x");
  rules.add("cosh", cosh, "x");
  rules.add("asinh", asinh, "x");
  rules.add("acosh", acosh, "x");
  rules.add("atanh", atanh, "x");
}

}  // namespace primfuse
