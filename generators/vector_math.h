#pragma once

#include <Halide.h>

/// f32 math as branch-free expressions that vectorize under Target::StrictFloat. Each function is
/// within 4 ULP for every input and has C99's special values.
namespace primfuse::vector_math {

Halide::Expr exp(const Halide::Expr& x, const Halide::Target& target);
/// A quicker exp, for x <= 0 or NaN.
Halide::Expr exp_of_negative(const Halide::Expr& x, const Halide::Target& target);
/// A quicker exp, for a result that is added to 1: below 2^-125 it is only some number that is as small.
Halide::Expr exp_beside_one(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr expm1(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr log(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr log1p(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr pow(const Halide::Expr& x, const Halide::Expr& y, const Halide::Target& target);
Halide::Expr tanh(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr erf(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr sin(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr cos(const Halide::Expr& x, const Halide::Target& target);

}  // namespace primfuse::vector_math
