// A generator for each row of `scalar_ops`. Its operands have one rank.

#include "generators/f64_math.h"
#include "generators/float_ops.h"
#include "generators/primitives/generator.h"
#include "generators/vector_math.h"
#include "ir/error.h"

namespace primfuse::generators {
namespace {

using namespace float_ops;

[[noreturn]] void reject(ScalarOp op, Type type) {
  unreachable(fmt::format("{} does not take {}", to_text(op), Halide::type_to_c_type(type, false)));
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

Expr apply_to_bools(ScalarOp op, const Exprs& x) {
  switch (op) {
    case ScalarOp::bitwise_or: return x[0] || x[1];
    case ScalarOp::bitwise_and: return x[0] && x[1];
    case ScalarOp::bitwise_xor: return x[0] != x[1];
    case ScalarOp::bitwise_not: return !x[0];
    case ScalarOp::equal: return x[0] == x[1];
    default: reject(op, x[0].type());
  }
}

Expr apply_to_integers(ScalarOp op, const Exprs& x) {
  const Type type = x[0].type();
  switch (op) {
    case ScalarOp::add: return cast(type, as_unsigned(x[0]) + as_unsigned(x[1]));
    case ScalarOp::subtract: return cast(type, as_unsigned(x[0]) - as_unsigned(x[1]));
    case ScalarOp::multiply: return cast(type, as_unsigned(x[0]) * as_unsigned(x[1]));
    case ScalarOp::multiply_add: return cast(type, as_unsigned(x[0]) * as_unsigned(x[1]) + as_unsigned(x[2]));
    case ScalarOp::divide: return integer_divide(x[0], x[1]);
    case ScalarOp::truncated_mod: return integer_remainder(x[0], x[1]);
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

Expr real_remainder(const Expr& a, const Expr& b, const Target& target) {
  if (!target.has_feature(Target::CUDA)) return call_libm("fmod", {a, b}, target);
  // Halide has libdevice flush f32 subnormals. A remainder is exact, so f64 gives the same one.
  return cast(a.type(), call_libm("fmod", {Halide::cast<double>(a), Halide::cast<double>(b)}, target));
}

Expr apply_to_reals(ScalarOp op, const Exprs& x, const Target& target) {
  using Function = Expr (*)(const Expr&, const Target&);
  const auto in_f64 = [&](Function function) {
    const Expr wide = Halide::cast<double>(x[0]);
    return cast(x[0].type(), target.has_feature(Target::CUDA) ? call_libm(to_text(op), {wide}, target)
                                                              : function(wide, target));
  };
  const auto math = [&](Function of_f32, Function of_f64) {
    return x[0].type().bits() == 32 ? of_f32(x[0], target) : in_f64(of_f64);
  };
  switch (op) {
    case ScalarOp::add: return x[0] + x[1];
    case ScalarOp::subtract: return x[0] - x[1];
    case ScalarOp::multiply: return x[0] * x[1];
    case ScalarOp::multiply_add: return multiply_add(x[0], x[1], x[2], target);
    case ScalarOp::divide: return real_divide(x[0], x[1]);
    case ScalarOp::truncated_mod: return real_remainder(x[0], x[1], target);
    case ScalarOp::negate: return negated(x[0]);
    case ScalarOp::abs: return magnitude(x[0]);
    case ScalarOp::floor: return rounds_through_llvm(target) ? llvm_intrinsic("floor", x) : floor(x[0]);
    case ScalarOp::ceil: return rounds_through_llvm(target) ? llvm_intrinsic("ceil", x) : ceil(x[0]);
    case ScalarOp::round: return nearest_whole(x[0], target);
    case ScalarOp::exp: return math(vector_math::exp, f64_math::exp);
    case ScalarOp::expm1: return math(vector_math::expm1, f64_math::expm1);
    case ScalarOp::log: return math(vector_math::log, f64_math::log);
    case ScalarOp::log1p: return math(vector_math::log1p, f64_math::log1p);
    case ScalarOp::tanh: return math(vector_math::tanh, f64_math::tanh);
    case ScalarOp::erf: return math(vector_math::erf, f64_math::erf);
    case ScalarOp::erfc: return in_f64(f64_math::erfc);
    case ScalarOp::sin: return math(vector_math::sin, f64_math::sin);
    case ScalarOp::cos: return math(vector_math::cos, f64_math::cos);
    case ScalarOp::equal: return x[0] == x[1];
    case ScalarOp::less_than: return x[0] < x[1];
    // On x86, Halide's <= is true for NaN.
    case ScalarOp::less_equal: return x[0] < x[1] || x[0] == x[1];
    default: reject(op, x[0].type());
  }
}

/// One class serves all ops of an arity: it computes the op that it is registered as.
template <int arity>
struct Operation : Generator<Operation<arity>> {
  std::array<std::optional<Halide::GeneratorInput<Func>>, arity> operands;
  Halide::GeneratorOutput<Func> result{"result"};

  Operation() {
    for (int i = 0; i < arity; ++i) operands[i].emplace(std::string(1, "abc"[i]));
  }

  void generate() {
    const Exprs at = coordinates(operands[0]->dimensions());
    Exprs values;
    for (const auto& operand : operands) values.push_back((*operand)(at));
    result(at) = apply(op_named(this->name()), values, this->get_target());
  }
};

/// A form of an f32 function that is right only for some operands, or some uses.
template <Expr (*function)(const Expr&, const Target&)>
struct Shortcut : Pointwise<Shortcut<function>> {
  Expr value(const Expr& x) { return function(x, this->get_target()); }
};

}  // namespace

Expr apply(ScalarOp op, const Exprs& operands, const Target& target) {
  invariant(std::ssize(operands) == info(op).arity, "a scalar op got the wrong number of operands");
  if (op == ScalarOp::where) return select(operands[0], operands[1], operands[2]);
  if (op == ScalarOp::elementwise_pow) return elementwise_pow(operands[0], operands[1], target);
  if (op == ScalarOp::maximum || op == ScalarOp::minimum)
    return maximum_or_minimum(op, operands[0], operands[1], target);
  const Type type = operands[0].type();
  if (type.is_bool()) return apply_to_bools(op, operands);
  return type.is_float() ? apply_to_reals(op, operands, target) : apply_to_integers(op, operands);
}

void register_elementwise() {
  const std::array by_arity = {register_generator<Operation<1>>, register_generator<Operation<2>>,
                               register_generator<Operation<3>>};
  for (const ScalarOpInfo& row : scalar_ops) by_arity.at(row.arity - 1)(std::string(row.name));
  register_generator<Shortcut<vector_math::exp_of_negative>>("exp_of_negative");
  register_generator<Shortcut<vector_math::exp_beside_one>>("exp_beside_one");
}

}  // namespace primfuse::generators
