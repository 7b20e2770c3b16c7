#pragma once

#include "ir/graph.h"

// Circular and hyperbolic functions beyond the primitives, in forms that neither cancel near 0 nor overflow
// before their result does. Outside its domain, each gives NaN.

namespace primfuse {

Tensor tan(Tensor x);
Tensor asin(Tensor x);
Tensor acos(Tensor x);
Tensor atan(Tensor x);
Tensor sinh(Tensor x);
Tensor cosh(Tensor x);
Tensor asinh(Tensor x);
Tensor acosh(Tensor x);
Tensor atanh(Tensor x);

}  // namespace primfuse
