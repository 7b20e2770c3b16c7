#include "decomp/linalg.h"

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor swap_last_axes(Tensor x) { return x.rank() < 2 ? x : move_axis(x, -1, -2); }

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

void check_dtypes(Tensor x, Tensor y) {
  if (x.dtype() != y.dtype()) fail("needs operands of one dtype, got {} and {}", x.type(), y.type());
}

Tensor scaled(Tensor x, double factor) { return factor == 1 ? x : x * factor; }

/// Half types round once, at the end.
Tensor added_product(Tensor (*multiply)(Tensor, Tensor), Tensor input, Tensor x, Tensor y, double beta,
                     double alpha) {
  check_dtypes(x, y);
  return in_f32(x, [&](Tensor wide) {
    const Tensor product = scaled(multiply(wide, widened(y)), alpha);
    return beta == 0 ? product : product + broadcast_to(scaled(widened(input), beta), product.shape());
  });
}

Tensor matrix_product(Tensor x, Tensor y) {
  if (x.rank() != 2 || y.rank() != 2) fail("needs two matrices, got {} and {}", x.type(), y.type());
  return matmul(x, y);
}

/// The Kronecker product: a copy of y for each element of x, times that element.
Tensor kron(Tensor x, Tensor y) {
  const int rank = std::max(x.rank(), y.rank());
  Shape outer, inner, joint;
  for (int axis = -rank; axis < 0; ++axis) {
    const Dim a = -axis <= x.rank() ? x.dim(axis) : 1, b = -axis <= y.rank() ? y.dim(axis) : 1;
    outer = concatenated(outer, {a, 1});
    inner = concatenated(inner, {1, b});
    joint.push_back(a * b);
  }
  const Tensor factors = prim::reshape(x, outer);
  return prim::reshape(factors * prim::reshape(y, inner), joint);
}

Tensor einsum_rule(const Tensors& x, const std::string& equation) { return einsum(equation, x); }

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

Tensor bmm(Tensor x, Tensor y) {
  const auto message = [&] {
    return fmt::format("needs two batches of as many matrices, got {} and {}", x.type(), y.type());
  };
  if (x.rank() != 3 || y.rank() != 3) fail("{}", message());
  x.graph().constraints().require(Constraint::Kind::equal, x.dim(0), y.dim(0), message);
  return matmul(x, y);
}

Tensor addmm(Tensor input, Tensor x, Tensor y, double beta, double alpha) {
  return added_product(matrix_product, input, x, y, beta, alpha);
}

Tensor baddbmm(Tensor input, Tensor x, Tensor y, double beta, double alpha) {
  return added_product(bmm, input, x, y, beta, alpha);
}

// A dot would store a copy of each chosen matrix. A sum reads them where they are.
Tensor grouped_matmul(Tensor x, Tensor weights, Tensor groups, std::optional<Tensor> bias,
                      bool transpose_weights) {
  check_dtypes(require_rank(x, 2, "x"), require_rank(weights, 3, "the weights"));
  require_shape(groups, {x.dim(0), require_rank(groups, 2, "the groups").dim(1)}, "the groups");
  const int depth = transpose_weights ? -1 : -2;
  const int columns = transpose_weights ? -2 : -1;
  x.graph().constraints().require_equal(x.dim(1), weights.dim(depth), "cannot contract {} with {}", x.type(),
                                        weights.type());
  return in_f32(x, [&](Tensor wide) {
    const Tensor y = sum(unsqueeze(wide, {1, columns}) * widened(gather(weights, groups)), {depth});
    if (!bias) return y;
    return y + widened(gather(require_shape(*bias, {weights.dim(0), y.dim(2)}, "the bias"), groups));
  });
}

Tensor dot(Tensor x, Tensor y) {
  return in_f32(x, [&](Tensor wide) { return sum(wide * widened(y), {-1}); });
}

Tensor trace(Tensor x, int offset, int64_t row_axis, int64_t column_axis) {
  return sum(diagonal(x, offset, row_axis, column_axis), {-1});
}

void add_linalg_rules(Rules& rules) {
  rules.add("grouped_matmul", grouped_matmul, "x", "weights", "groups", "bias",
            arg("transpose_weights") = false);
  rules.add("matmul", matmul, "x", "y", arg("transpose_x") = false, arg("transpose_y") = false);
  rules.add("bmm", bmm, "x", "y");
  rules.add("addmm", addmm, "input", "x", "y", arg("beta") = 1.0, arg("alpha") = 1.0);
  rules.add("baddbmm", baddbmm, "input", "x", "y", arg("beta") = 1.0, arg("alpha") = 1.0);
  rules.add("dot", dot, "x", "y");
  rules.add("trace", trace, "x", arg("offset") = 0, arg("axis1") = 0, arg("axis2") = 1);
  rules.add("einsum", einsum_rule, "x", "equation");
  rules.add("kron", kron, "x", "y");
  rules.add("det", det, "x");
}

}  // namespace primfuse
