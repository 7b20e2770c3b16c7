#include "generators/scalar.h"

#include <cmath>
#include <string>

#include "generators/float_ops.h"
#include "generators/vector_math.h"
#include "ir/error.h"

namespace primfuse::scalar {
namespace {

using namespace float_ops;
using Halide::cast;
using Halide::Expr;
using Halide::select;
using Halide::Target;
using Halide::Type;
using Halide::Internal::Call;
using Halide::Internal::make_const;
using Halide::Internal::make_one;
using Halide::Internal::make_zero;

[[noreturn]] void reject(ScalarOp op, Type type) {
  unreachable(fmt::format("{} does not take {}", to_text(op), Halide::type_to_c_type(type, false)));
}

/// Halide assumes that signed arithmetic never overflows; unsigned arithmetic wraps.
Expr as_unsigned(const Expr& x) { return cast(x.type().with_code(Type::UInt), x); }

Expr unsigned_magnitude(const Expr& x) {
  return x.type().is_uint() ? x : select(x < 0, 0 - as_unsigned(x), as_unsigned(x));
}

/// `x` to a positive power, by repeated squaring.
Expr product_power(const Expr& x, uint64_t exponent) {
  if (exponent == 1) return x;
  const Expr root = product_power(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

Expr integer_power(const Expr& base, const Expr& exponent) {
  const Expr one = make_one(as_unsigned(base).type());
  const unsigned half_width = base.type().bits() / 2;
  Expr square = as_unsigned(base);
  Expr product = one;
  for (unsigned bit = 0; bit < half_width; ++bit) {
    product *= select((as_unsigned(exponent) & make_const(one.type(), uint64_t{1} << bit)) != 0, square, one);
    square *= square;
  }
  // By now the square is 0 for an even base. For an odd one it is 1 + d, where d * d wraps to 0.
  const Expr high = as_unsigned(exponent) >> static_cast<int>(half_width);
  product *= select(square == 0 && high != 0, 0, high * (square - 1) + 1);
  if (base.type().is_uint()) return product;
  // A negative power truncates to 0, except that of 1 and -1, where only its parity counts.
  return cast(base.type(), select(exponent < 0 && unsigned_magnitude(base) != 1, 0, product));
}

/// Halide's signed division is Euclidean. Its unsigned one gives 0 for a divisor of 0, as wanted.
Expr integer_divide(const Expr& a, const Expr& b) {
  const Expr quotient = unsigned_magnitude(a) / unsigned_magnitude(b);
  return a.type().is_uint() ? quotient : cast(a.type(), select((a ^ b) < 0, 0 - quotient, quotient));
}

Expr integer_remainder(const Expr& a, const Expr& b) {
  const Expr remainder = unsigned_magnitude(a) % unsigned_magnitude(b);
  return a.type().is_uint() ? remainder : cast(a.type(), select(a < 0, 0 - remainder, remainder));
}

Expr shift(ScalarOp op, const Expr& x, const Expr& count) {
  const int width = x.type().bits();
  const Expr bounded = min(as_unsigned(count), width - 1);
  if (op == ScalarOp::shift_right && x.type().is_int()) return x >> bounded;
  const Expr shifted = op == ScalarOp::shift_left ? as_unsigned(x) << bounded : x >> bounded;
  return cast(x.type(), select(as_unsigned(count) < width, shifted, 0));
}

Expr apply_to_bools(ScalarOp op, const std::vector<Expr>& x) {
  switch (op) {
    case ScalarOp::maximum:
    case ScalarOp::bitwise_or: return x[0] || x[1];
    case ScalarOp::minimum:
    case ScalarOp::bitwise_and: return x[0] && x[1];
    case ScalarOp::bitwise_xor: return x[0] != x[1];
    case ScalarOp::bitwise_not: return !x[0];
    case ScalarOp::equal: return x[0] == x[1];
    default: reject(op, x[0].type());
  }
}

Expr apply_to_integers(ScalarOp op, const std::vector<Expr>& x) {
  const Type type = x[0].type();
  switch (op) {
    case ScalarOp::add: return cast(type, as_unsigned(x[0]) + as_unsigned(x[1]));
    case ScalarOp::subtract: return cast(type, as_unsigned(x[0]) - as_unsigned(x[1]));
    case ScalarOp::multiply: return cast(type, as_unsigned(x[0]) * as_unsigned(x[1]));
    case ScalarOp::multiply_add: return cast(type, as_unsigned(x[0]) * as_unsigned(x[1]) + as_unsigned(x[2]));
    case ScalarOp::divide: return integer_divide(x[0], x[1]);
    case ScalarOp::truncated_mod: return integer_remainder(x[0], x[1]);
    case ScalarOp::elementwise_pow: return integer_power(x[0], x[1]);
    case ScalarOp::maximum: return max(x[0], x[1]);
    case ScalarOp::minimum: return min(x[0], x[1]);
    case ScalarOp::negate: return cast(type, 0 - as_unsigned(x[0]));
    case ScalarOp::abs: return cast(type, unsigned_magnitude(x[0]));
    // Halide compares by subtracting, and refuses signed constants whose difference overflows.
    case ScalarOp::equal: return as_unsigned(x[0]) == as_unsigned(x[1]);
    case ScalarOp::less_than: return x[0] < x[1];
    case ScalarOp::less_equal: return x[0] <= x[1];
    case ScalarOp::bitwise_and: return x[0] & x[1];
    case ScalarOp::bitwise_or: return x[0] | x[1];
    case ScalarOp::bitwise_xor: return x[0] ^ x[1];
    case ScalarOp::bitwise_not: return ~x[0];
    case ScalarOp::shift_left:
    case ScalarOp::shift_right: return shift(op, x[0], x[1]);
    default: reject(op, type);
  }
}

/// Calls libm once a lane, or a GPU's library. `name` is that of the f64 function.
Expr call_libm(std::string_view name, const std::vector<Expr>& x, const Target& target) {
  const std::string symbol = fmt::format("{}{}", name, x[0].type().bits() == 32 ? "f" : "");
  if (target.has_feature(Target::CUDA)) return call_on_device("__nv_" + symbol, x);
  return Call::make(x[0].type(), symbol, x, Call::PureExtern);
}

/// Halide refuses a divisor that it can fold to 0.
Expr real_divide(const Expr& a, const Expr& b) { return a / opaque(b); }

/// On CUDA, Halide's own is approximate and flushes subnormals.
Expr square_root(const Expr& x, const Target& target) {
  if (!target.has_feature(Target::CUDA)) return sqrt(x);
  return call_on_device(x.type().bits() == 32 ? "llvm.nvvm.sqrt.rn.f" : "llvm.nvvm.sqrt.rn.d", {x});
}

Expr real_remainder(const Expr& a, const Expr& b, const Target& target) {
  if (!target.has_feature(Target::CUDA)) return call_libm("fmod", {a, b}, target);
  // Halide has libdevice flush f32 subnormals. A remainder is exact, so f64 gives the same one.
  return cast(a.type(), call_libm("fmod", {cast<double>(a), cast<double>(b)}, target));
}

Expr real_extreme(ScalarOp op, const Expr& a, const Expr& b, const Target& target) {
  if (target.has_feature(Target::CUDA) && a.type().bits() == 32)
    return call_on_device(op == ScalarOp::maximum ? "llvm.nvvm.fmax.nan.f" : "llvm.nvvm.fmin.nan.f", {a, b});
  Expr extreme = op == ScalarOp::maximum ? at_least(a, b, target) : at_most(a, b, target);
  if (max_keeps_nan(target)) return extreme;
  // All ones are a NaN. An `or` after the one-instruction extreme beats a blend.
  const Expr none = Halide::Internal::make_zero(bits_of(b).type());
  return from_bits(bits_of(extreme) | select(is_nan(b), ~none, none));
}

Expr apply_to_reals(ScalarOp op, const std::vector<Expr>& x, const Target& target) {
  const bool is_f32 = x[0].type().bits() == 32;
  const auto math = [&](Expr (*f32_version)(const Expr&, const Target&)) {
    return is_f32 ? f32_version(x[0], target) : call_libm(to_text(op), x, target);
  };
  switch (op) {
    case ScalarOp::add: return x[0] + x[1];
    case ScalarOp::subtract: return x[0] - x[1];
    case ScalarOp::multiply: return x[0] * x[1];
    case ScalarOp::multiply_add: return multiply_add(x[0], x[1], x[2], target);
    case ScalarOp::divide: return real_divide(x[0], x[1]);
    case ScalarOp::truncated_mod: return real_remainder(x[0], x[1], target);
    case ScalarOp::elementwise_pow:
      return is_f32 ? vector_math::pow(x[0], x[1], target) : call_libm("pow", x, target);
    case ScalarOp::maximum:
    case ScalarOp::minimum: return real_extreme(op, x[0], x[1], target);
    case ScalarOp::negate: return negated(x[0]);
    case ScalarOp::abs: return magnitude(x[0]);
    case ScalarOp::floor: return rounds_through_llvm(target) ? llvm_intrinsic("floor", x) : floor(x[0]);
    case ScalarOp::ceil: return rounds_through_llvm(target) ? llvm_intrinsic("ceil", x) : ceil(x[0]);
    case ScalarOp::round: return nearest_whole(x[0], target);
    case ScalarOp::exp: return math(vector_math::exp);
    case ScalarOp::expm1: return math(vector_math::expm1);
    case ScalarOp::log: return math(vector_math::log);
    case ScalarOp::log1p: return math(vector_math::log1p);
    case ScalarOp::tanh: return math(vector_math::tanh);
    case ScalarOp::erf: return math(vector_math::erf);
    case ScalarOp::sin: return math(vector_math::sin);
    case ScalarOp::cos: return math(vector_math::cos);
    case ScalarOp::equal: return x[0] == x[1];
    case ScalarOp::less_than: return x[0] < x[1];
    // On x86, Halide's <= is true for NaN.
    case ScalarOp::less_equal: return x[0] < x[1] || x[0] == x[1];
    default: reject(op, x[0].type());
  }
}

Expr whole_real_power(const Expr& base, int exponent) {
  if (exponent == 0) return make_one(base.type());
  // The reciprocal comes first: the power itself could be subnormal, and so imprecise.
  return product_power(exponent < 0 ? real_divide(make_one(base.type()), base) : base, std::abs(exponent));
}

}  // namespace

Type halide_type(DType dtype) {
  const int bits = 8 * byte_size(dtype);
  if (dtype == DType::boolean) return Halide::Bool();
  if (is_signed(dtype)) return Halide::Int(bits);
  return is_unsigned(dtype) || is_half(dtype) ? Halide::UInt(bits) : Halide::Float(bits);
}

Expr apply(ScalarOp op, const std::vector<Expr>& operands, const Target& target) {
  invariant(std::ssize(operands) == info(op).arity, "a scalar op got the wrong number of operands");
  if (op == ScalarOp::where) return select(operands[0], operands[1], operands[2]);
  const Type type = operands[0].type();
  if (type.is_bool()) return apply_to_bools(op, operands);
  return type.is_float() ? apply_to_reals(op, operands, target) : apply_to_integers(op, operands);
}

Expr power(const Expr& base, double exponent, const Target& target) {
  const Type type = base.type();
  const bool is_whole = exponent == std::trunc(exponent);
  if (!type.is_float()) {
    invariant(is_whole && exponent >= -0x1p63 && exponent < 0x1p64,
              "an integer's exponent must be an integer");
    if (exponent < 0) return integer_power(base, make_const(type, static_cast<int64_t>(exponent)));
    if (exponent == 0) return make_one(type);
    return cast(type, product_power(as_unsigned(base), static_cast<uint64_t>(exponent)));
  }
  if (exponent == 0.5) return square_root(base, target);
  if (exponent == -0.5) return real_divide(make_one(type), square_root(base, target));
  // These round three times at most, which stays within 4 ULP. Longer products need a wider type.
  if (is_whole && exponent >= -2 && exponent <= 4) return whole_real_power(base, static_cast<int>(exponent));
  if (is_whole && std::abs(exponent) <= 64 && type.bits() == 32) {
    return cast<float>(whole_real_power(cast<double>(base), static_cast<int>(exponent)));
  }
  return apply(ScalarOp::elementwise_pow, {base, real_constant(type, exponent)}, target);
}

Expr real_constant(Type type, double value) {
  const double rounded = type.bits() == 32 ? static_cast<float>(value) : value;
  // Halide takes the constants 0 and -0 for the same expression.
  if (rounded == 0 && std::signbit(rounded)) return from_bits(sign_mask(make_zero(type)));
  return make_const(type, rounded);
}

}  // namespace primfuse::scalar
