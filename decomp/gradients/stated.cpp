#include "decomp/gradients/stated.h"

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/gradients/backward.h"
#include "decomp/indexing/positions.h"
#include "decomp/reductions.h"
#include "ir/prim.h"

namespace primfuse {

Tensor with_derivative(Tensor y, const Tensors& x, Derivative derivative) {
  if (!is_real(y.dtype())) return y;
  const auto is_y = [&](const Tensor& source) { return source.same_as(y); };
  if (y.id() + 1 != y.graph().size() || std::ranges::any_of(x, is_y)) y = alias_of(y);
  y.graph().state_derivative(x, std::make_shared<const Derivative>(std::move(derivative)));
  return y;
}

Tensor with_derivative(Tensor y, Tensor x, const std::function<Tensor(const Backward&)>& derivative) {
  return with_derivative(y, Tensors{x},
                         [derivative](const Backward& at) { return Cotangents{derivative(at)}; });
}

Tensor without_derivative(Tensor y) {
  return with_derivative(y, Tensors{}, [](const Backward&) { return Cotangents{}; });
}

Tensor stop_gradient(Tensor x) { return without_derivative(alias_of(x)); }

Tensor differentiated_as(Tensor y, const std::function<Tensor()>& formula) {
  if (!y.graph().is_differentiable() || !is_real(y.dtype())) return y;
  return with_derivative(y, formula(), [](const Backward& at) { return at.g; });
}

Tensor chain_product(Tensor g, Tensor slope) {
  const Tensor product = g * slope;
  return with_derivative(where(g == 0, 0, product), {g, slope}, [](const Backward& at) {
    return Cotangents{chain_product(at.g, at.x[1]), chain_product(at.x[0], at.g)};
  });
}

Tensor chain_quotient(Tensor g, Tensor divisor) {
  const Tensor quotient = g / divisor;
  if (divisor.uniform()) return quotient;
  return with_derivative(where(g == 0, 0, quotient), {g, divisor},
                         [](const Backward& at) { return scalar_cotangents(ScalarOp::divide, at); });
}

Tensor with_ties_for(int operand, Tensor extreme) {
  return with_derivative(extreme, {extreme.operand(operand), extreme.operand(1 - operand)},
                         [](const Backward& at) {
                           const Tensor is_first = at.y == at.x[0];
                           return Cotangents{where(is_first, at.g, 0), where(is_first, 0, at.g)};
                         });
}

Tensor open_clip(Tensor x, double low, double high) {
  return with_derivative(clip(x, low, high), x, [=](const Backward& at) {
    const Tensor above = at.x[0] > low;
    return where(above & (at.x[0] < high), at.g, 0);
  });
}

Tensor max_with_ties(Ties ties, Tensor x, const Ints& axes, bool keepdim) {
  return with_derivative(max(x, axes, keepdim), x, [=](const Backward& at) {
    Shape kept = at.x[0].shape();
    Tensor position = full(at.y.graph(), {}, 0, DType::i32);
    for (const int axis : resolve_axes(at.x[0], axes)) {
      const Tensor before = position * std::exchange(kept[axis], 1);
      position = before + cast(coordinates(at.x[0], axis), DType::i32);
    }
    Tensor wins = at.x[0] == prim::reshape(at.y, kept);
    if (ties == Ties::first) wins = position == min(where(wins, position, max_extent), axes, keep_dims);
    return where(wins, prim::reshape(at.g, kept), 0);
  });
}

}  // namespace primfuse
