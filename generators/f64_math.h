#pragma once

#include <Halide.h>

/// f64 math as expressions that vectorize under Target::StrictFloat. Each function is within 2 ULP for every
/// input and has C99's special values. They are for CPUs: a GPU would fuse the products that must round.
namespace primfuse::f64_math {

Halide::Expr exp(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr expm1(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr log(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr log1p(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr pow(const Halide::Expr& x, const Halide::Expr& y, const Halide::Target& target);
Halide::Expr tanh(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr erf(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr erfc(const Halide::Expr& x, const Halide::Target& target);
/// A lane beyond 2^20 calls libm, as it needs up to a thousand more bits of pi.
Halide::Expr sin(const Halide::Expr& x, const Halide::Target& target);
Halide::Expr cos(const Halide::Expr& x, const Halide::Target& target);

}  // namespace primfuse::f64_math
