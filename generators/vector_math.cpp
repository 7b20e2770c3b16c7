#include "generators/vector_math.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <span>

#include "generators/float_ops.h"
#include "generators/math_coefficients.h"

namespace primfuse::vector_math {
namespace {

using namespace float_ops;
using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;
using Halide::select;
using Halide::Target;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr int mantissa_bits = 23;
constexpr int exponent_step = 1U << unsigned{mantissa_bits};
constexpr int exponent_bias = 127;

template <typename T, size_t count>
Expr polynomial(const Expr& x, const T (&terms)[count], const Target& target) {
  Expr sum(terms[count - 1]);
  for (size_t i = count - 1; i-- > 0;) sum = multiply_add(sum, x, Expr(terms[i]), target);
  return sum;
}

/// 2^n from a number whose low nine bits hold n + 127.
Expr power_of_two(const Expr& biased) { return from_bits(cast<uint32_t>(biased) << mantissa_bits); }

/// e^x = 2^n * e^rest, with |rest| <= ln(2) / 2.
struct ExpParts {
  Expr biased;  ///< Its low bits hold n + bias.
  Expr rest;
};

/// Below this, e^x is under half of the least subnormal. Its n is -151.
constexpr double exp_vanishes = -104.7;
constexpr double exp_overflows = 89;

ExpParts split_exp(const Expr& bounded, int bias, const Target& target) {
  // Adding this rounds to a whole number, and leaves it biased in the low bits.
  const float rounder = 0x1.8p23f + static_cast<float>(bias);
  // Short enough for its product with n to be exact.
  constexpr float ln2_high = static_cast<int>(std::numbers::ln2 * 0x1p15) * 0x1p-15f;
  constexpr float ln2_low = std::numbers::ln2 - ln2_high;

  const Expr shifted = multiply_add(bounded, std::numbers::log2e_v<float>, rounder, target);
  const Expr n = shifted - rounder;
  return {bits_of(shifted), multiply_add(n, -ln2_low, multiply_add(n, -ln2_high, bounded, target), target)};
}

/// factor * e^rest, for a factor that is a power of two.
Expr exp_of_rest(const Expr& rest, float factor, const Target& target) {
  float terms[std::size(coefficients::exp)];
  std::ranges::transform(coefficients::exp, terms, [&](float term) { return term * factor; });
  return multiply_add(polynomial(rest, terms, target), rest, factor, target);
}

/// x * 2^n, from a number whose low bits hold n + 254. Scaling in two halves overflows and underflows exactly
/// where the result does.
Expr scaled_in_halves(const Expr& x, const Expr& both) {
  const Expr half = both >> 1;
  return x * power_of_two(half) * power_of_two(both - half);
}

/// x = 2^exponent * mantissa, with the mantissa in [sqrt(1/2), sqrt(2)) whatever x is.
struct LogParts {
  Expr exponent, mantissa;
};

/// `bits` are those of a positive normal number, or continue them below zero.
LogParts split_normal(const Expr& bits) {
  const Expr lowest(std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2));
  const Expr offset = bits - lowest;
  return {cast<int32_t>(offset) >> mantissa_bits, from_bits((offset & (exponent_step - 1)) + lowest)};
}

/// The exponent is an f32 and carries the special values: -inf at 0, inf at inf, NaN at NaN.
LogParts split_magnitude(const Expr& x) {
  // A subnormal is its bits, read as an integer, times 2^-149.
  const Expr bits = reinterpret<int32_t>(x);
  const Expr normalized = bits_of(cast<float>(bits)) - 149 * exponent_step;
  const auto [exponent, mantissa] = split_normal(select(bits < exponent_step, normalized, bits_of(x)));
  return {select(x == 0, -infinity, select(x < infinity, cast<float>(exponent), x)), mantissa};
}

/// log(2^exponent * (1 + f))
Expr join_log(const Expr& exponent, const Expr& f, const Target& target) {
  const Expr log1p_f = multiply_add(f * f, polynomial(f, coefficients::log1p, target), f, target);
  return multiply_add(exponent, std::numbers::ln2_v<float>, log1p_f, target);
}

/// 2^z as an f32, for an f64 z.
Expr exp2_of_wide(const Expr& z, const Target& target) {
  const Expr rounder(0x1.8p52 + 2 * exponent_bias);
  const Expr bounded = clamped(z, -160, 130, target);
  const Expr shifted = bounded + rounder;
  const Expr rest = cast<float>(bounded - (shifted - rounder));
  const Expr fraction = multiply_add(polynomial(rest, coefficients::exp2, target), rest, 1.0f, target);
  return scaled_in_halves(fraction, cast<uint32_t>(bits_of(shifted)));
}

/// a / b, where b and its reciprocal are normal numbers. A GPU's own division branches for the other cases.
Expr plain_quotient(const Expr& a, const Expr& b, const Target& target) {
  if (!target.has_feature(Target::CUDA)) return a / b;
  const Expr reciprocal = call_on_device("llvm.nvvm.rcp.approx.ftz.f", {b});
  const Expr estimate = a * reciprocal;
  return multiply_add(multiply_add(estimate, negated(b), a, target), reciprocal, estimate, target);
}

/// e^x = 2^n * 2^rest, with the GPU's instruction for the second factor. Infinities and NaN pass through it.
Expr exp_on_gpu(const Expr& x, const Target& target) {
  constexpr float rounder = 0x1.8p23f + exponent_bias;
  constexpr float log2e_high = std::numbers::log2e_v<float>;
  constexpr float log2e_low = std::numbers::log2e - log2e_high;
  static_assert(log2e_low > 0, "or an infinity would meet its opposite");
  const Expr shifted = clamped(multiply_add(x, log2e_high, rounder, target), rounder - (exponent_bias - 1),
                               rounder + exponent_bias, target);
  const Expr rest =
      multiply_add(x, log2e_low, multiply_add(x, log2e_high, rounder - shifted, target), target);
  return call_on_device("llvm.nvvm.ex2.approx.ftz.f", {rest}) * power_of_two(bits_of(shifted));
}

/// An odd function that rises to 1 at `limit`, as N / (N + R). Rounding errors in N and R count for
/// less the closer the result is to 1, which is where a plain ratio of polynomials loses most.
template <size_t rising_count, size_t falling_count>
Expr saturating(const Expr& x, float limit, const float (&rising)[rising_count],
                const float (&falling)[falling_count], const Target& target) {
  const Expr a = at_most(magnitude(x), limit, target);
  const Expr numerator = a * polynomial(a, rising, target);
  return times_sign_of(plain_quotient(numerator, numerator + polynomial(a, falling, target), target), x);
}

/// x / (2 pi) less the nearest whole number, in f64. Whole turns are dropped after each exact partial
/// product, so the bits that matter survive however large x is, with no table to index.
Expr turns(const Expr& x, const Target& target) {
  const std::span pieces(coefficients::inverse_two_pi);
  const Expr wide = cast<double>(x);
  Expr sum = wide * Expr(pieces.front());
  for (const double piece : pieces.subspan(1))
    sum = multiply_add(wide, Expr(piece), sum - nearest_whole(sum, target), target);
  return sum;
}

/// sin(2 pi t) as an f32, for an f64 t in [-1/4, 1/4].
Expr sine_of_turns(const Expr& t, const Target& target) {
  return cast<float>(t * polynomial(t * t, coefficients::sine, target));
}

}  // namespace

Expr exp(const Expr& x, const Target& target) {
  if (target.has_feature(Target::CUDA)) return exp_on_gpu(x, target);
  const auto [biased, rest] =
      split_exp(clamped(x, exp_vanishes, exp_overflows, target), 2 * exponent_bias, target);
  return scaled_in_halves(exp_of_rest(rest, 1, target), biased);
}

Expr exp_of_negative(const Expr& x, const Target& target) {
  if (target.has_feature(Target::CUDA)) return exp_on_gpu(x, target);
  // With this much of the scale in the polynomial, the remainder is a normal number or 0.
  constexpr int lift = 24;
  const auto [biased, rest] =
      split_exp(at_least(x, constant_like(x, exp_vanishes), target), exponent_bias + lift, target);
  return exp_of_rest(rest, 0x1p-24f, target) * power_of_two(biased);
}

Expr exp_beside_one(const Expr& x, const Target& target) {
  if (target.has_feature(Target::CUDA)) return exp_on_gpu(x, target);
  // With a factor of 2 in the polynomial, the scale stays finite.
  const auto [biased, rest] = split_exp(clamped(x, -87, exp_overflows, target), exponent_bias - 1, target);
  return exp_of_rest(rest, 2, target) * power_of_two(biased);
}

Expr expm1(const Expr& x, const Target& target) {
  const auto [biased, rest] = split_exp(clamped(x, -88, exp_overflows, target), exponent_bias, target);
  // 2^128 overflows though its product may not; the largest float stands in for it.
  const Expr scale =
      from_bits(min(bits_of(power_of_two(biased)), bits_of(std::numeric_limits<float>::max())));
  const Expr small = multiply_add(rest * rest, polynomial(rest, coefficients::expm1, target), rest, target);
  // The sum has the sign of x already, except at -0.
  return from_bits(bits_of(multiply_add(scale, small, scale - 1, target)) | sign_bit(x));
}

Expr log(const Expr& x, const Target& target) {
  const auto [exponent, mantissa] = split_magnitude(x);
  return select(x < 0, not_a_number, join_log(exponent, mantissa - 1, target));
}

Expr log1p(const Expr& x, const Target& target) {
  const Expr sum = x + 1;
  const auto [exponent, mantissa] = split_normal(bits_of(sum));
  // What rounding took from the sum goes back into the mantissa.
  const Expr lost = x - (sum - 1);
  const Expr f = multiply_add(lost, power_of_two(max(exponent_bias - exponent, 0)), mantissa - 1, target);
  const Expr special = select(x == -1, -infinity, x < -1, not_a_number, x);
  return select(-1 < x && x < infinity && x != 0, join_log(cast<float>(exponent), f, target), special);
}

Expr pow(const Expr& x, const Expr& y, const Target& target) {
  const Expr base = magnitude(x);
  const auto [exponent, mantissa] = split_magnitude(base);
  // y log2(x) reaches 128 and must be right to 2^-24, which takes f64. The selects make 1^y and x^0
  // equal 1 even if the other operand is infinite or NaN.
  const Expr m = cast<double>(mantissa);
  const Expr s = (m - 1) / (m + 1);
  const Expr log2_base = multiply_add(polynomial(s * s, coefficients::log2, target), s,
                                      cast<double>(select(y == 0, 0.0f, exponent)), target);
  const Expr result = exp2_of_wide(cast<double>(select(base == 1, 0.0f, y)) * log2_base, target);

  const Expr whole = nearest_whole(y, target) == y;
  const Expr odd = whole && nearest_whole(y * 0.5f, target) != y * 0.5f;
  return select(!whole && x < 0 && -infinity < x, not_a_number, times_sign_of(result, select(odd, x, 0.0f)));
}

Expr tanh(const Expr& x, const Target& target) {
  return saturating(x, coefficients::tanh_limit, coefficients::tanh_rising, coefficients::tanh_falling,
                    target);
}

Expr erf(const Expr& x, const Target& target) {
  return saturating(x, coefficients::erf_limit, coefficients::erf_rising, coefficients::erf_falling, target);
}

Expr sin(const Expr& x, const Target& target) {
  // Reflects about the peaks at 1/4 and -1/4. Working on |x| keeps the sign of zero.
  const Expr t = turns(magnitude(x), target);
  const Expr reflected = at_least(at_most(t, Expr(0.5) - t, target), Expr(-0.5) - t, target);
  return times_sign_of(sine_of_turns(reflected, target), x);
}

Expr cos(const Expr& x, const Target& target) {
  return sine_of_turns(Expr(0.25) - magnitude(turns(x, target)), target);
}

}  // namespace primfuse::vector_math
