// elementwise_pow, and constant_pow for an exponent that is known at compile time.

#include <cmath>

#include "generators/f64_math.h"
#include "generators/float_ops.h"
#include "generators/primitives/generator.h"
#include "generators/vector_math.h"
#include "ir/error.h"

namespace primfuse::generators {
namespace {

using namespace float_ops;
using Halide::Internal::make_const;
using Halide::Internal::make_one;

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
    // For a select, Halide would work out the bounds of a constant's powers, in exponential time.
    const Expr mask = 0 - ((as_unsigned(exponent) >> static_cast<int>(bit)) & one);
    product *= ((square ^ one) & mask) ^ one;
    square *= square;
  }
  // By now the square is 0 for an even base. For an odd one it is 1 + d, where d * d wraps to 0.
  const Expr high = as_unsigned(exponent) >> static_cast<int>(half_width);
  product *= select(square == 0 && high != 0, 0, high * (square - 1) + 1);
  if (base.type().is_uint()) return product;
  // A negative power truncates to 0, except that of 1 and -1, where only its parity counts.
  return cast(base.type(), select(exponent < 0 && unsigned_magnitude(base) != 1, 0, product));
}

/// On CUDA, Halide's own is approximate and flushes subnormals.
Expr square_root(const Expr& x, const Target& target) {
  if (!target.has_feature(Target::CUDA)) return sqrt(x);
  return call_on_device(x.type().bits() == 32 ? "llvm.nvvm.sqrt.rn.f" : "llvm.nvvm.sqrt.rn.d", {x});
}

Expr whole_real_power(const Expr& base, int exponent) {
  if (exponent == 0) return make_one(base.type());
  // The reciprocal comes first: the power itself could be subnormal, and so imprecise.
  return product_power(exponent < 0 ? real_divide(make_one(base.type()), base) : base, std::abs(exponent));
}

struct ConstantPow : Pointwise<ConstantPow> {
  GeneratorParam<double> exponent{"exponent", 2};
  Expr value(const Expr& x) { return power(x, exponent, get_target()); }
};

}  // namespace

Expr elementwise_pow(const Expr& base, const Expr& exponent, const Target& target) {
  if (!base.type().is_float()) return integer_power(base, exponent);
  if (base.type().bits() == 32) return vector_math::pow(base, exponent, target);
  return target.has_feature(Target::CUDA) ? call_libm("pow", {base, exponent}, target)
                                          : f64_math::pow(base, exponent, target);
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
    return Halide::cast<float>(whole_real_power(Halide::cast<double>(base), static_cast<int>(exponent)));
  }
  return elementwise_pow(base, real_constant(type, exponent), target);
}

void register_elementwise_pow() { register_generator<ConstantPow>("constant_pow"); }

}  // namespace primfuse::generators
