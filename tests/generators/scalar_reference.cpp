#include "tests/generators/scalar_reference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/error.h"

namespace primfuse::test {
namespace {

static_assert(std::numeric_limits<Number>::digits >= 64);

using Wide = __int128;
using WideBits = unsigned __int128;

constexpr Number infinity = std::numeric_limits<Number>::infinity();
constexpr Number not_a_number = std::numeric_limits<Number>::quiet_NaN();

unsigned width(DType dtype) { return dtype == DType::boolean ? 1 : 8 * byte_size(dtype); }
Number two_to(int exponent) { return std::ldexp(Number{1}, exponent); }
Number lowest_integer(DType dtype) { return is_signed(dtype) ? -two_to(width(dtype) - 1) : 0; }
Number highest_integer(DType dtype) { return lowest_integer(dtype) + (two_to(width(dtype)) - 1); }

Number wrap(Wide value, DType dtype) {
  const auto low = static_cast<Number>(static_cast<WideBits>(value) & ((WideBits{1} << width(dtype)) - 1));
  return low > highest_integer(dtype) ? low - two_to(width(dtype)) : low;
}

struct RealFormat {
  explicit RealFormat(DType dtype)
      : fraction_bits(dtype == DType::f16    ? 10
                      : dtype == DType::bf16 ? 7
                      : dtype == DType::f32  ? 23
                                             : 52),
        bias((1U << (width(dtype) - fraction_bits - 2)) - 1) {}

  int exponent_of(Number value) const { return std::max(std::ilogb(value), 1 - bias); }
  Number step_at(Number value) const { return two_to(exponent_of(value)) / two_to(fraction_bits); }

  unsigned fraction_bits;
  int bias;
};

Number round_to(Number value, DType dtype) {
  if (!std::isfinite(value)) return value;
  const RealFormat format(dtype);
  const Number rounded = std::nearbyint(value / format.step_at(value)) * format.step_at(value);
  return std::abs(rounded) < two_to(format.bias + 1) ? rounded : std::copysign(infinity, value);
}

Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? integer_power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto low = static_cast<uint64_t>(base);
  const uint64_t square = low * low;
  const uint64_t power =
      static_cast<uint64_t>(integer_power(square, exponent / 2)) * (exponent % 2 == 0 ? 1 : low);
  return power;
}

Wide integer_result(ScalarOp op, unsigned bits, Wide a, Wide b, Wide c) {
  const uint64_t product = static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  const unsigned count = b < 0 || b > bits ? bits : static_cast<unsigned>(b);
  const auto a_bits = static_cast<WideBits>(a), b_bits = static_cast<WideBits>(b);
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return product;
    case ScalarOp::multiply_add: return product + c;
    case ScalarOp::divide: return b == 0 ? 0 : a / b;
    case ScalarOp::truncated_mod: return b == 0 ? 0 : a % b;
    case ScalarOp::elementwise_pow: return integer_power(a, b);
    case ScalarOp::negate: return -a;
    case ScalarOp::abs: return a < 0 ? -a : a;
    case ScalarOp::bitwise_and: return a_bits & b_bits;
    case ScalarOp::bitwise_or: return a_bits | b_bits;
    case ScalarOp::bitwise_xor: return a_bits ^ b_bits;
    case ScalarOp::bitwise_not: return ~a_bits;
    case ScalarOp::shift_left: return a_bits << count;
    case ScalarOp::shift_right: return a_bits >> count;  // The upper 64 bits are copies of the sign.
    default: unreachable("not an op on integers");
  }
}

template <typename Real>
Real real_result(ScalarOp op, Real a, Real b, Real c) {
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::multiply_add: return std::fma(a, b, c);
    case ScalarOp::divide: return a / b;
    case ScalarOp::truncated_mod: return std::fmod(a, b);
    case ScalarOp::elementwise_pow: return std::pow(a, b);
    case ScalarOp::negate: return -a;
    case ScalarOp::abs: return std::abs(a);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::ceil: return std::ceil(a);
    case ScalarOp::round: return std::nearbyint(a);
    case ScalarOp::exp: return std::exp(a);
    case ScalarOp::expm1: return std::expm1(a);
    case ScalarOp::log: return std::log(a);
    case ScalarOp::log1p: return std::log1p(a);
    case ScalarOp::tanh: return std::tanh(a);
    case ScalarOp::erf: return std::erf(a);
    case ScalarOp::erfc: return std::erfc(a);
    case ScalarOp::sin: return std::sin(a);
    case ScalarOp::cos: return std::cos(a);
    default: unreachable("not an op on reals");
  }
}

/// Those of `candidates` and their negations that `dtype` holds.
std::vector<Number> held_by(DType dtype, const std::vector<Number>& candidates) {
  std::vector<Number> values;
  for (const Number candidate : candidates) {
    for (const Number value : {candidate, -candidate}) {
      const Number held = reference_convert(value, DType::f64, dtype);
      if (held == value || std::isnan(held)) values.push_back(held);
    }
  }
  return values;
}

}  // namespace

Number decode(uint64_t bits, DType dtype) {
  if (!is_real(dtype)) return wrap(bits, dtype);
  const auto [fraction_bits, bias] = RealFormat(dtype);
  const Number sign = (bits >> (width(dtype) - 1)) != 0 ? -1 : 1;
  const int field = static_cast<int>((bits >> fraction_bits) % (2 * bias + 2));
  const Number fraction = (bits & ((uint64_t{1} << fraction_bits) - 1)) / two_to(fraction_bits);
  if (field == 2 * bias + 1) return fraction == 0 ? sign * infinity : not_a_number;
  return sign * (field == 0 ? fraction * two_to(1 - bias) : (1 + fraction) * two_to(field - bias));
}

uint64_t encode(Number value, DType dtype) {
  if (!is_real(dtype)) return static_cast<uint64_t>(static_cast<Wide>(value));
  const RealFormat format(dtype);
  const uint64_t sign = static_cast<uint64_t>(std::signbit(value)) << (width(dtype) - 1);
  const uint64_t infinite = static_cast<uint64_t>(2 * format.bias + 1) << format.fraction_bits;
  // The NaN with every bit set is the one that careless rounding carries out of.
  if (std::isnan(value)) return sign | ((uint64_t{1} << (width(dtype) - 1)) - 1);
  if (std::isinf(value)) return sign | infinite;
  const uint64_t below = static_cast<uint64_t>(format.exponent_of(value) + format.bias - 1)
                         << format.fraction_bits;
  return sign | (below + static_cast<uint64_t>(std::abs(value) / format.step_at(value)));
}

Number reference_convert(Number value, DType from, DType to) {
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  if (is_real(to)) return round_to(value, to);
  if (std::isnan(value)) return 0;
  if (is_real(from)) value = std::clamp(value, lowest_integer(to), highest_integer(to));
  return wrap(static_cast<Wide>(value), to);
}

Number reference_apply(ScalarOp op, DType dtype, const std::vector<Number>& x) {
  const Number a = x[0], b = x[1], c = x[2];
  switch (op) {
    case ScalarOp::equal: return a == b ? 1 : 0;
    case ScalarOp::less_than: return a < b ? 1 : 0;
    case ScalarOp::less_equal: return a <= b ? 1 : 0;
    case ScalarOp::maximum: return std::isunordered(a, b) ? not_a_number : std::max(a, b);
    case ScalarOp::minimum: return std::isunordered(a, b) ? not_a_number : std::min(a, b);
    case ScalarOp::where: return a != 0 ? b : c;
    default: break;
  }
  if (dtype == DType::f32) return real_result<float>(op, a, b, c);
  if (dtype == DType::f64) return real_result<double>(op, a, b, c);
  return wrap(integer_result(op, width(dtype), a, b, c), dtype);
}

std::vector<Number> edge_values(DType dtype) {
  if (!is_real(dtype)) {
    const Number highest = highest_integer(dtype);
    return held_by(dtype,
                   {0, 1, 2, 3, 7, 39, Number(width(dtype)) - 1, Number(width(dtype)), highest, highest + 1});
  }
  const RealFormat format(dtype);
  const Number highest = decode(encode(infinity, dtype) - 1, dtype);
  return held_by(dtype, {0, 0.5, 1, 2.5, 3, 7.5, round_to(0.1L, dtype), format.step_at(0), highest, infinity,
                         not_a_number});
}

std::vector<Number> conversion_values(DType dtype) {
  std::vector<Number> values = edge_values(dtype);
  if (is_half(dtype)) {
    for (uint64_t bits = 0; bits < (uint64_t{1} << width(dtype)); ++bits)
      values.push_back(decode(bits, dtype));
    return values;
  }
  std::vector<Number> candidates;
  for (const int exponent : {-150, -149, -134, -133, -127, -26, -25, -24, -15, -14, -1, 0,   7,
                             8,    15,   16,   24,   30,   31,  32,  53,  62,  63,  64, 127, 128}) {
    for (const int tie : {1, 8, 11, 24, 53}) {
      for (const Number mantissa : {Number{1}, 1 + two_to(-tie), 1 + 3 * two_to(-tie), 2 - two_to(-tie)}) {
        const Number value = mantissa * two_to(exponent);
        const Number step = is_real(dtype) ? RealFormat(dtype).step_at(value) : 1;
        candidates.insert(candidates.end(), {value - step, value, value + step});
      }
    }
  }
  const std::vector<Number> held = held_by(dtype, candidates);
  values.insert(values.end(), held.begin(), held.end());
  return values;
}

}  // namespace primfuse::test
