// Paddle's other spellings of an op. They add no mathematics.

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/linalg.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"

namespace primfuse {
namespace {

/// Of a sparse tensor whose row rows[i] is values[i].
std::tuple<Tensor, Tensor> sqrt_of_selected_rows(Tensor rows, Tensor values) {
  require_rank(require_integer(rows, "rows"), 1, "rows");
  values.graph().constraints().require_equal(
      rows.dim(0), values.dim(0), "needs values for each of the rows {}, got {}", rows.type(), values.type());
  return {rows, sqrt(values)};
}

Tensor assign(Tensor x) { return x; }

Tensor full_int_array(Graph& graph, const std::vector<Scalar>& values, DType dtype) {
  return assign_value(graph, {std::ssize(values)}, dtype, values);
}

Tensor full_with_tensor(Tensor value, const Shape& shape, DType dtype) {
  return broadcast_to(cast(reshape(value, {}), dtype), shape);
}

Tensor zeros(Graph& graph, const Shape& shape, DType dtype) { return full(graph, shape, 0, dtype); }
Tensor zeros_like(Tensor x, std::optional<DType> dtype) {
  return zeros(x.graph(), x.shape(), dtype.value_or(x.dtype()));
}

Tensor ones(Graph& graph, const Shape& shape, DType dtype) { return full(graph, shape, 1, dtype); }
Tensor ones_like(Tensor x, std::optional<DType> dtype) {
  return ones(x.graph(), x.shape(), dtype.value_or(x.dtype()));
}

Tensor expand_as(Tensor x, std::optional<Tensor> like, const Shape& shape) {
  return like ? broadcast_to(x, like->shape()) : expand(x, shape);
}

Tensor increment(Tensor x, Scalar value) { return x + value.cast(x.dtype()); }
Tensor hardtanh(Tensor x, double low, double high) { return open_clip(x, low, high); }
Tensor masked_fill(Tensor x, Tensor mask, Tensor value) { return where(mask, cast(value, x.dtype()), x); }
Tensor mv(Tensor x, Tensor vector) { return matmul(x, vector); }

Tensor linear(Tensor x, Tensor weight, Tensor bias, bool transpose_weight) {
  return matmul(x, weight, false, transpose_weight) + bias;
}

}  // namespace

void add_variant_rules(Rules& rules) {
  rules.add("sqrt_sr", sqrt_of_selected_rows, "rows", "values");
  rules.add("assign", assign, "x");
  rules.add("shape64", shape_of, "input");
  rules.add("full_int_array", full_int_array, "value", arg("dtype") = DType::f32);
  rules.add("full_with_tensor", full_with_tensor, "value", "shape", arg("dtype") = DType::f32);
  rules.add("empty", zeros, "shape", arg("dtype") = DType::f32);
  rules.add("empty_like", zeros_like, "x", "dtype");
  rules.add("zeros", zeros, "shape", arg("dtype") = DType::f32);
  rules.add("zeros_like", zeros_like, "x", "dtype");
  rules.add("ones", ones, "shape", arg("dtype") = DType::f32);
  rules.add("ones_like", ones_like, "x", "dtype");
  rules.add("expand_as", expand_as, "x", "y", arg("target_shape") = Ints{});
  rules.add("increment", increment, "x", arg("value") = 1.0);
  rules.add("hardtanh", hardtanh, "x", arg("t_min") = 0.0, arg("t_max") = 24.0);
  rules.add("masked_fill", masked_fill, "x", "mask", "value");
  rules.add("mv", mv, "x", "vec");
  rules.add("linear_v2", linear, "input", "weight", "bias", arg("transpose_weight") = false);
}

}  // namespace primfuse
