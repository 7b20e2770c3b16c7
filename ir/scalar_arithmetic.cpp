// The elementwise primitives on single values, for folding.

#include <cmath>

#include "ir/error.h"
#include "ir/scalar.h"

namespace primfuse {
namespace {

double apply_real(ScalarOp op, double a, double b, double c) {
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::divide: return a / b;
    case ScalarOp::truncated_mod: return std::fmod(a, b);
    case ScalarOp::multiply_add: return std::fma(a, b, c);
    case ScalarOp::elementwise_pow: return std::pow(a, b);
    case ScalarOp::maximum: return std::isnan(b) || b > a ? b : a;
    case ScalarOp::minimum: return std::isnan(b) || b < a ? b : a;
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
    case ScalarOp::equal: return a == b;
    case ScalarOp::less_than: return a < b;
    case ScalarOp::less_equal: return a <= b;
    default: unreachable("not an op on reals");
  }
}

uint64_t integer_power(uint64_t base, uint64_t exponent, bool has_sign) {
  if (has_sign && static_cast<int64_t>(exponent) < 0 && base != 1 && base != ~uint64_t{0}) return 0;
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1U, base *= base) {
    if (exponent & 1U) power *= base;
  }
  return power;
}

/// On extended 64-bit values; the caller wraps the result to the dtype.
uint64_t apply_integer(ScalarOp op, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  const bool has_sign = is_signed(dtype);
  const auto x = static_cast<int64_t>(a);
  const auto y = static_cast<int64_t>(b);
  const bool less = has_sign ? x < y : a < b;
  const uint64_t sign_fill = has_sign && x < 0 ? ~uint64_t{0} : 0;
  const bool shifts_out = b / 8 >= byte_size(dtype);
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::subtract: return a - b;
    case ScalarOp::multiply: return a * b;
    case ScalarOp::divide: return b == 0 ? 0 : !has_sign ? a / b : y == -1 ? -a : x / y;
    case ScalarOp::truncated_mod: return b == 0 ? 0 : !has_sign ? a % b : y == -1 ? 0 : x % y;
    case ScalarOp::multiply_add: return a * b + c;
    case ScalarOp::elementwise_pow: return integer_power(a, b, has_sign);
    case ScalarOp::maximum: return less ? b : a;
    case ScalarOp::minimum: return less ? a : b;
    case ScalarOp::negate: return -a;
    case ScalarOp::abs: return has_sign && x < 0 ? -a : a;
    case ScalarOp::equal: return a == b;
    case ScalarOp::less_than: return less;
    case ScalarOp::less_equal: return less || a == b;
    case ScalarOp::bitwise_and: return a & b;
    case ScalarOp::bitwise_or: return a | b;
    case ScalarOp::bitwise_xor: return a ^ b;
    case ScalarOp::bitwise_not: return dtype == DType::boolean ? a ^ 1U : ~a;
    case ScalarOp::shift_left: return shifts_out ? 0 : a << b;
    case ScalarOp::shift_right: return sign_fill ^ (shifts_out ? 0 : (a ^ sign_fill) >> b);
    default: unreachable("not an op on integers");
  }
}

}  // namespace

Scalar compute(ScalarOp op, std::span<const Scalar> operands) {
  if (op == ScalarOp::where) return operands[operands[0].as_integer() ? 1 : 2];
  const Scalar& a = operands[0];
  const Scalar& b = operands[operands.size() > 1 ? 1 : 0];
  const Scalar& c = operands.back();
  const DType result = is_comparison(op) ? DType::boolean : a.dtype();
  if (is_real(a.dtype())) return Scalar::real(apply_real(op, a.as_real(), b.as_real(), c.as_real()), result);
  const uint64_t bits = apply_integer(op, a.dtype(), a.as_integer(), b.as_integer(), c.as_integer());
  return Scalar::integer(static_cast<int64_t>(bits), result);
}

Scalar constant_power(Scalar base, Scalar exponent) {
  if (std::abs(exponent.as_real()) != 0.5) return compute(ScalarOp::elementwise_pow, {{base, exponent}});
  const double root = Scalar::real(std::sqrt(base.as_real()), compute_type(base.dtype())).as_real();
  return Scalar::real(exponent.as_real() > 0 ? root : 1 / root, base.dtype());
}

}  // namespace primfuse
