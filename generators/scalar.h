#pragma once

#include <Halide.h>

#include <optional>
#include <vector>

#include "ir/dtype.h"
#include "ir/scalar_op.h"

/// The elementwise primitives as Halide expressions. All of them need Target::StrictFloat.
namespace primfuse::scalar {

/// The type of a value in a pipeline. f16 and bf16 travel as their bits, in uint16.
Halide::Type halide_type(DType dtype);

/// `op` on operands of any type but the half ones, which are widened first.
Halide::Expr apply(ScalarOp op, const std::vector<Halide::Expr>& operands, const Halide::Target& target);

/// elementwise_pow with an exponent known now: 0.5 and -0.5 are the IEEE square root and its
/// reciprocal, and small whole exponents are products.
Halide::Expr power(const Halide::Expr& base, double exponent, const Halide::Target& target);

/// Reals round to nearest even. Real to integer truncates and saturates, and NaN gives 0.
Halide::Expr convert(const Halide::Expr& value, DType from, DType to, const Halide::Target& target);

/// A constant that keeps the sign of zero, NaN and the infinities through Halide's simplifier.
Halide::Expr real_constant(Halide::Type type, double value);

}  // namespace primfuse::scalar
