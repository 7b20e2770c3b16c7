// maximum and minimum, which are NaN if either operand is. elementwise.cpp makes their generators.

#include "generators/float_ops.h"
#include "generators/primitives/generator.h"

namespace primfuse::generators {

Expr maximum_or_minimum(ScalarOp op, const Expr& a, const Expr& b, const Target& target) {
  using namespace float_ops;
  const bool is_maximum = op == ScalarOp::maximum;
  if (a.type().is_bool()) return is_maximum ? a || b : a && b;
  if (!a.type().is_float()) return is_maximum ? max(a, b) : min(a, b);
  if (target.has_feature(Target::CUDA) && a.type().bits() == 32)
    return call_on_device(is_maximum ? "llvm.nvvm.fmax.nan.f" : "llvm.nvvm.fmin.nan.f", {a, b});
  Expr extreme = is_maximum ? at_least(a, b, target) : at_most(a, b, target);
  if (max_keeps_nan(target)) return extreme;
  // That loses a NaN in `b`. Setting every bit makes one, and is quicker than a blend.
  const Expr none = Halide::Internal::make_zero(bits_of(b).type());
  return from_bits(bits_of(extreme) | select(is_nan(b), ~none, none));
}

}  // namespace primfuse::generators
