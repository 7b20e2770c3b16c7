// The generators that read no tensor.

#include <cmath>

#include "generators/float_ops.h"
#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

using Halide::Internal::make_const;

struct Full : Generator<Full> {
  GeneratorParam<int> rank{"rank", 0};
  Input<Expr> value{"value"};
  Output<Func> result{"result"};

  void generate() { result(coordinates(rank)) = value; }
};

struct Iota : Generator<Iota> {
  Output<Func> result{"result"};

  void generate() { result(coordinates(1)) = cast<int64_t>(coordinates(1)[0]); }
};

}  // namespace

Expr real_constant(Type type, double value) {
  const double rounded = type.bits() == 32 ? static_cast<float>(value) : value;
  // Halide takes the constants 0 and -0 for the same expression.
  if (rounded == 0 && std::signbit(rounded))
    return float_ops::from_bits(float_ops::sign_mask(make_const(type, 0)));
  return make_const(type, rounded);
}

Expr literal(const Scalar& value) {
  const Type type = halide_type(value.dtype());
  if (is_real(value.dtype())) return real_constant(type, value.as_real());
  if (is_signed(value.dtype())) return make_const(type, value.as_integer());
  return make_const(type, static_cast<uint64_t>(value.as_integer()));
}

void register_full() {
  register_generator<Full>("full");
  register_generator<Iota>("iota");
}

}  // namespace primfuse::generators
