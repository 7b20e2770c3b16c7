#include "generators/f64_math.h"

#include <bit>
#include <limits>
#include <numbers>

#include "generators/f64_coefficients.h"
#include "generators/float_ops.h"

namespace primfuse::f64_math {
namespace {

using namespace float_ops;
using Halide::select, Halide::Target;
namespace tables = f64_coefficients;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr int mantissa_bits = 52;
constexpr int exponent_bias = 1023;
/// Adding this rounds to a whole number, and leaves that in the low bits.
constexpr double rounder = 0x1.8p52;

/// Halide would take a bare double for an f32.
Expr real(double value) { return Expr(value); }
Expr word(uint64_t value) { return Expr(value); }

/// A value with twice the digits: high + low.
struct Sum {
  Expr high, low;
};

/// Exact, if |a| >= |b| or a is 0.
Sum ordered_sum(const Expr& a, const Expr& b) {
  const Expr high = a + b;
  return {high, b - (high - a)};
}

Sum exact_sum(const Expr& a, const Expr& b) {
  const Expr high = a + b, from_b = high - a;
  return {high, (a - (high - from_b)) + (b - from_b)};
}

Sum exact_product(const Expr& a, const Expr& b, const Target& target) {
  const Expr high = a * b;
  if (has_fma(target)) return {high, multiply_add(a, b, negated(high), target)};
  const auto upper_half = [](const Expr& x) { return from_bits(bits_of(x) & word(~uint64_t{0} << 27U)); };
  const Expr a_high = upper_half(a), a_low = a - a_high, b_high = upper_half(b), b_low = b - b_high;
  return {high, a_high * b_high - high + a_high * b_low + a_low * b_high + a_low * b_low};
}

/// a - b * c, for a product that is nearly `a`.
Expr remainder_of(const Expr& a, const Expr& b, const Expr& c, const Target& target) {
  const Sum product = exact_product(b, c, target);
  return a - product.high - product.low;
}

/// The even and the odd terms make two chains, which halves the wait for a long polynomial.
template <size_t count>
Expr long_polynomial(const Expr& x, const double (&terms)[count], const Target& target) {
  const Expr square = x * x;
  Expr chains[] = {real(terms[count - 1]), real(terms[count - 2])};
  for (size_t i = count - 2; i-- > 1;) {
    Expr& chain = chains[(count - 1 - i) % 2];
    chain = multiply_add(chain, square, real(terms[i]), target);
  }
  const Expr &odd = chains[count % 2], &even = chains[1 - count % 2];
  return multiply_add(multiply_add(even, x, odd, target), x, real(terms[0]), target);
}

/// 2^n from a number whose low 12 bits hold n + 1023.
Expr power_of_two(const Expr& biased) { return from_bits(biased << mantissa_bits); }

/// e^x = 2^n * (1 + rest + tail), where `rest` is exact and `tail` is small.
struct ExpParts {
  Expr biased;  ///< Its low bits hold n + bias.
  Expr rest, tail;
};

/// Of e^(x + low), where `low` is tiny or undefined.
ExpParts split_exp(const Expr& x, const Expr& low, int bias, const Target& target) {
  const Expr shifted = multiply_add(x, real(std::numbers::log2e), real(rounder + bias), target);
  const Expr n = shifted - real(rounder + bias);
  const Expr rest = multiply_add(n, real(-tables::ln2[0]), x, target);
  const Expr lost =
      low.defined() ? multiply_add(n, real(-tables::ln2[1]), low, target) : n * real(-tables::ln2[1]);
  const Expr r = rest + lost;
  return {bits_of(shifted), rest, multiply_add(r * r, long_polynomial(r, tables::exp, target), lost, target)};
}

/// x * 2^n, from the `biased` of a bias of 2046. Two halves overflow and underflow exactly where the result
/// does.
Expr scaled_in_halves(const Expr& x, const Expr& both) {
  const Expr half = both >> 1;
  return x * power_of_two(half) * power_of_two(both - half);
}

Expr exp_of_sum(const Expr& x, const Expr& low, const Target& target) {
  const auto [biased, rest, tail] = split_exp(clamped(x, -746, 710, target), low, 2 * exponent_bias, target);
  return scaled_in_halves(real(1) + (rest + tail), biased);
}

/// Where the result is a normal number.
Expr exp_in_range(const Expr& x, const Target& target) {
  const auto [biased, rest, tail] = split_exp(x, {}, exponent_bias, target);
  const Expr scale = power_of_two(biased);
  return multiply_add(scale, rest + tail, scale, target);
}

/// x = 2^exponent * (1 + f), where 1 + f is in [sqrt(1/2), sqrt(2)) whatever x is.
struct LogParts {
  Expr exponent, f;
};

/// Of a number that is not negative.
LogParts split_log(const Expr& x) {
  constexpr auto lowest = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  const Expr is_subnormal = x < real(std::numeric_limits<double>::min());
  const Expr offset =
      bits_of(select(is_subnormal, x * real(0x1p54), x)) + word(std::bit_cast<uint64_t>(1.0) - lowest);
  // AVX2 cannot convert 64-bit integers.
  const Expr biased = from_bits((offset >> mantissa_bits) | word(std::bit_cast<uint64_t>(0x1p52)));
  const Expr mantissa =
      from_bits((offset & word((uint64_t{1} << unsigned{mantissa_bits}) - 1)) + word(lowest));
  return {biased - select(is_subnormal, real(0x1p52 + exponent_bias + 54), real(0x1p52 + exponent_bias)),
          mantissa - real(1)};
}

/// With s = f / (2 + f), log(1 + f) = 2 atanh(s) = f - s * (f - s^2 P(s^2)). So the exact f carries most of
/// it.
Expr join_log(const LogParts& parts, const Expr& extra, const Target& target) {
  const auto& [exponent, f] = parts;
  const Expr s = f / (real(2) + f), square = s * s;
  const Expr series = multiply_add(square, long_polynomial(square, tables::log, target), negated(f), target);
  const Expr small = multiply_add(exponent, real(tables::ln2[1]), extra, target);
  return multiply_add(exponent, real(tables::ln2[0]), f + multiply_add(s, series, small, target), target);
}

/// Of a positive finite number, to about 2^-64 of the result.
Sum precise_log(const Expr& x, const Target& target) {
  const auto [exponent, f] = split_log(x);
  const Sum divisor = ordered_sum(real(2), f);
  const Expr inverse = real(1) / divisor.high, s = f * inverse;
  const Expr s_low = (remainder_of(f, s, divisor.high, target) - s * divisor.low) * inverse;

  // 2 atanh(s) = 2 s + s^3 (2/3 + s^2 P(s^2))
  const Sum square = exact_product(s, s, target), cube = exact_product(square.high, s, target);
  const Expr cube_low = cube.low + square.low * s + real(3) * square.high * s_low;
  const Sum factor =
      ordered_sum(real(2.0 / 3), square.high * long_polynomial(square.high, tables::precise_log, target));
  const Sum third = exact_product(cube.high, factor.high, target);
  constexpr double rest_of_two_thirds = 0x1p-53 / 3;
  const Expr third_low =
      third.low + cube_low * factor.high + cube.high * (factor.low + real(rest_of_two_thirds));

  const Sum most = ordered_sum(exponent * real(tables::ln2[0]), s + s);
  const Sum all = ordered_sum(most.high, third.high);
  return ordered_sum(all.high,
                     most.low + all.low + third_low + s_low + s_low + exponent * real(tables::ln2[1]));
}

/// erf(a) - a, for |a| <= 1.
Expr erf_excess(const Expr& a, const Target& target) {
  return a * long_polynomial(a * a, tables::erf_near, target);
}

/// sin(x + quarters * pi / 2)
Expr turned_sine(const Expr& x, int quarters, const Target& target) {
  const Expr shifted = multiply_add(x, real(2 / std::numbers::pi), real(rounder + quarters), target);
  const Expr n = real(rounder + quarters) - shifted;
  const Sum first =
      exact_sum(multiply_add(n, real(tables::half_pi[0]), x, target), n * real(tables::half_pi[1]));
  const Sum second = exact_sum(first.high, n * real(tables::half_pi[2]));
  const Expr r = second.high, low = multiply_add(n, real(tables::half_pi[3]), first.low + second.low, target);

  const Expr square = r * r;
  const Sum parabola = ordered_sum(real(1), square * real(-0.5));
  const Expr sine = r + multiply_add(square * r, long_polynomial(square, tables::sine, target),
                                     low * parabola.high, target);
  const Expr cosine =
      parabola.high + multiply_add(square * square, long_polynomial(square, tables::cosine, target),
                                   parabola.low - r * low, target);
  const Expr quadrant = bits_of(shifted);
  const Expr value = select((quadrant & word(1)) == word(0), sine, cosine);
  return times_sign_of(value, from_bits(quadrant << 62));
}

/// The call is impure, so that Halide leaves it under its condition. For Windows, see windows_trig.c.
Expr unless_huge(const Expr& x, const Expr& moderate, const std::string& function, const Target& target) {
  using Halide::Internal::Call;
  const Expr is_huge = real(0x1p20) < magnitude(x);
  const Expr exact =
      Call::make(x.type(), (target.os == Target::Windows ? "pf_v2_" : "") + function, {x}, Call::Extern);
  return select(is_huge, Call::make(x.type(), Call::if_then_else, {is_huge, exact, x}, Call::PureIntrinsic),
                moderate);
}

}  // namespace

Expr exp(const Expr& x, const Target& target) { return exp_of_sum(x, {}, target); }

Expr expm1(const Expr& x, const Target& target) {
  // Half of the scale is finite wherever the result is.
  const auto [biased, rest, tail] = split_exp(clamped(x, -40, 710, target), {}, exponent_bias - 1, target);
  const Expr scale = power_of_two(biased);
  const Expr half = multiply_add(scale, tail, multiply_add(scale, rest, scale - real(0.5), target), target);
  return select(magnitude(x) < real(0x1p-54), x, half + half);
}

Expr log(const Expr& x, const Target& target) {
  const Expr special = select(x == real(0), real(-infinity), x < real(0), real(not_a_number), x);
  return select(real(0) < x && x < real(infinity), join_log(split_log(x), real(0), target), special);
}

Expr log1p(const Expr& x, const Target& target) {
  const Expr sum = x + real(1);
  const Expr value = join_log(split_log(sum), (x - (sum - real(1))) / sum, target);
  const Expr special = select(x == real(-1), real(-infinity), x < real(-1), real(not_a_number), x);
  return select(real(-1) < x && x < real(infinity) && real(0x1p-54) < magnitude(x), value, special);
}

Expr pow(const Expr& x, const Expr& y, const Target& target) {
  const Expr base = magnitude(x);
  const Sum finite = precise_log(base, target);
  const Expr logarithm = select(base == real(0), real(-infinity), base < real(infinity), finite.high, base);
  const Sum product = exact_product(y, logarithm, target);
  const Expr low =
      select(magnitude(product.high) < real(746), multiply_add(y, finite.low, product.low, target), real(0));
  // 1^y and x^0 are 1 even if the other operand is infinite or NaN.
  const Expr result = select(base == real(1) || y == real(0), real(1), exp_of_sum(product.high, low, target));

  const Expr whole = nearest_whole(y, target) == y;
  const Expr odd = whole && nearest_whole(y * real(0.5), target) != y * real(0.5);
  return select(!whole && x < real(0) && real(-infinity) < x, real(not_a_number),
                times_sign_of(result, select(odd, x, real(0))));
}

Expr tanh(const Expr& x, const Target& target) {
  const Expr a = at_most(magnitude(x), real(20), target), square = a * a;
  const Expr near = multiply_add(square * a, long_polynomial(square, tables::tanh, target), a, target);
  const Expr far = real(1) - real(2) / (exp_in_range(a + a, target) + real(1));
  return times_sign_of(select(a < real(tables::tanh_turn), near, far), x);
}

Expr erf(const Expr& x, const Target& target) {
  const Expr a = at_most(magnitude(x), real(tables::erf_limit), target);
  const Expr slow_part = long_polynomial(a - real(tables::erf_centre), tables::erf_far, target);
  const Expr far = real(1) - exp_in_range(multiply_add(a, negated(a), slow_part, target), target);
  return times_sign_of(select(a < real(1), a + erf_excess(a, target), far), x);
}

// erfc(a) = e^(P(t) - a^2) / (1 + 2 a), where P is small.
Expr erfc(const Expr& x, const Target& target) {
  const Expr a = at_most(magnitude(x), real(tables::erfc_limit), target);
  const Expr t = (a - real(tables::erfc_centre)) / (a + real(tables::erfc_centre));
  const Sum square = exact_product(a, a, target);
  const Sum power = ordered_sum(negated(square.high), long_polynomial(t, tables::erfc, target));
  const Sum divisor = ordered_sum(a + a, real(1));
  const Expr inverse = real(1) / divisor.high;
  const Expr shortfall = remainder_of(real(1), inverse, divisor.high, target) - inverse * divisor.low;
  const auto [biased, rest, tail] =
      split_exp(power.high, power.low - square.low + shortfall, 2 * exponent_bias, target);
  const Expr far = scaled_in_halves(multiply_add(inverse, rest + tail, inverse, target), biased);

  const Sum line = ordered_sum(real(1), negated(x));
  return select(a < real(0.5), line.high + (line.low - erf_excess(x, target)), x < real(0), real(2) - far,
                far);
}

Expr sin(const Expr& x, const Target& target) {
  // Working on |x| keeps the sign of zero.
  return unless_huge(x, times_sign_of(turned_sine(magnitude(x), 0, target), x), "sin", target);
}

Expr cos(const Expr& x, const Target& target) {
  return unless_huge(x, turned_sine(x, 1, target), "cos", target);
}

}  // namespace primfuse::f64_math
