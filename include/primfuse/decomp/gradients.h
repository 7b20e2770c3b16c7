#pragma once

#include <functional>
#include <optional>

#include "decomp/rules.h"

// Reverse-mode derivatives. docs/gradients.md describes them.
//
//   const Tensors gradients = grad(loss, {x, w});

namespace primfuse {

/// The gradient of sum(y * cotangent) with respect to each of x, appended as primitives. The cotangent is 1
/// by default. `rules` has the composites that lie between x and y.
Tensors grad(Tensor y, const Tensors& x, const std::optional<TensorLike>& cotangent = {},
             const Rules& rules = standard_rules());

/// x, through which no gradient passes.
Tensor stop_gradient(Tensor x);

/// What a derivative starts from: y = f(x[0], x[1]...), and the cotangent g of y.
struct Backward {
  Tensors x;
  Tensor y, g;
};

/// One for each of x. An empty one stands for zeros.
using Cotangents = Graph::Results;

/// It may run in another graph than the one that it was stated in, so it must not capture tensors.
struct Derivative : std::function<Cotangents(const Backward&)> {
  using function::function;
};

/// y, which a rule has just made of x. A gradient then goes from y to x by `derivative`, and not through the
/// ops between them. A cotangent may have the shape that its x was broadcast to.
Tensor with_derivative(Tensor y, const Tensors& x, Derivative derivative);
Tensor with_derivative(Tensor y, Tensor x, const std::function<Tensor(const Backward&)>& derivative);

}  // namespace primfuse
