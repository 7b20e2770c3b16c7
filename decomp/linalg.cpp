#include "decomp/linalg.h"

#include <numeric>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor swap_last_axes(Tensor x) {
  if (x.rank() < 2) return x;
  Axes order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return prim::transpose(x, order);
}

Tensor wide_matmul(Tensor x, Tensor y) {
  // With one matrix on the right, the leading axes of x are just more rows.
  if (y.rank() <= 2) return prim::dot(x, y, 0, 1);
  if (x.rank() == 1) return squeeze(wide_matmul(unsqueeze(x, {0}), y), {-2});
  const Shape batch =
      broadcast_shapes(x.graph(), subshape(x.shape(), 0, x.rank() - 2), subshape(y.shape(), 0, y.rank() - 2));
  x = broadcast_to(x, concatenated(batch, {x.dim(-2), x.dim(-1)}));
  y = broadcast_to(y, concatenated(batch, {y.dim(-2), y.dim(-1)}));
  return prim::dot(x, y, static_cast<int>(batch.size()), 1);
}

}  // namespace

Tensor matmul(Tensor x, Tensor y, bool transpose_x, bool transpose_y) {
  if (x.rank() == 0 || y.rank() == 0 || x.dtype() != y.dtype()) {
    fail("needs operands of one dtype, each with an axis, got {} and {}", x.type(), y.type());
  }
  if (transpose_x) x = swap_last_axes(x);
  if (transpose_y) y = swap_last_axes(y);
  x.graph().constraints().require_equal(x.dim(-1), y.dim(y.rank() == 1 ? 0 : -2),
                                        "cannot contract {} with {}", x.type(), y.type());
  return in_f32(x, [&](Tensor wide) { return wide_matmul(wide, widened(y)); });
}

void add_linalg_rules(Rules& rules) {
  rules.add("matmul", matmul, "x", "y", arg("transpose_x") = false, arg("transpose_y") = false);
}

}  // namespace primfuse
