// Elementwise math, reductions, scans and products.

#include <cmath>
#include <numbers>

#include "decomp/elementwise/trigonometry.h"
#include "decomp/linalg/einsum.h"
#include "decomp/ops.h"
#include "decomp/reductions/scans.h"
#include "decomp/reductions/sorting.h"
#include "frontends/paddle/ops.h"

namespace primfuse::paddle {
namespace {

/// The factor and the bias are cast to the dtype that x is computed in.
Tensor scale(Tensor x, Tensor factor, Scalar bias, bool bias_after_scale) {
  return in_f32(x, [&](Tensor wide) {
    const Tensor times = cast(reshape(factor, {}), wide.dtype());
    const Scalar term = bias.cast(wide.dtype());
    if (term.as_real() == 0) return wide * times;
    return bias_after_scale ? wide * times + term : (wide + term) * times;
  });
}

Tensor increment(Tensor x, Scalar value) { return x + value.cast(x.dtype()); }

Tensor log_to_base(Tensor x, double per_nat) {
  return in_f32(x, [&](Tensor wide) { return log(wide) * per_nat; });
}
Tensor log2_op(Tensor x) { return log_to_base(x, std::numbers::log2e); }
Tensor log10_op(Tensor x) { return log_to_base(x, std::numbers::log10e); }

Tensor trunc_op(Tensor x) { return is_real(x.dtype()) ? where(less_than(x, 0), ceil(x), floor(x)) : x; }
Tensor isfinite_op(Tensor x) { return logical_not(logical_or(isnan(x), isinf(x))); }
Tensor fmax_op(Tensor x, Tensor y) { return where(isnan(x), y, where(isnan(y), x, maximum(x, y))); }
Tensor fmin_op(Tensor x, Tensor y) { return where(isnan(x), y, where(isnan(y), x, minimum(x, y))); }

Tensor round_op(Tensor x, int decimals) {
  if (decimals == 0) return round(x);
  const double unit = std::pow(10.0, std::abs(decimals));
  return in_f32(require_real(x), [&](Tensor wide) {
    return decimals > 0 ? round(wide * unit) / unit : round(wide / unit) * unit;
  });
}

Tensor prod_op(Tensor x, const Ints& axes, bool keepdim, bool reduce_all) {
  return call("prod", x, reduce_all ? Ints{} : axes, keepdim);
}

Tensor logsumexp_op(Tensor x, const Ints& axes, bool keepdim, bool reduce_all) {
  return call("logsumexp", x, reduce_all ? Ints{} : axes, keepdim);
}

Tensor frobenius_norm(Tensor x, const Ints& axes, bool keepdim, bool reduce_all) {
  return in_f32(x, [&](Tensor wide) { return sqrt(sum(wide * wide, reduce_all ? Ints{} : axes, keepdim)); });
}

Tensor amax(Tensor x, const Ints& axes, bool keepdim) { return max(x, axes, keepdim); }
Tensor amin(Tensor x, const Ints& axes, bool keepdim) { return min(x, axes, keepdim); }
Tensor all(Tensor x, const Ints& axes, bool keepdim) { return min(cast(x, DType::boolean), axes, keepdim); }

template <auto find>
Tensor index_of(Tensor x, int64_t axis, bool keepdims, bool flat, std::optional<DType> dtype) {
  return cast(find(x, flat ? std::nullopt : std::optional(axis), keepdims), dtype.value_or(DType::i64));
}

Tensor cumsum_op(Tensor x, int64_t axis, bool flat, bool exclusive, bool reverse) {
  return cumsum(flat ? flatten(x, 0, -1) : x, flat ? 0 : axis, exclusive, reverse);
}

std::tuple<Tensor, Tensor> argsort(Tensor x, int axis, bool descending) {
  return topk(x, x.dim(axis), axis, descending);
}

Tensor dot(Tensor x, Tensor y) {
  return in_f32(x, [&](Tensor wide) { return sum(wide * widened(y), {-1}); });
}

Tensor linear(Tensor x, Tensor weight, Tensor bias, bool transpose_weight) {
  return call("matmul", x, weight, false, transpose_weight) + bias;
}

Tensor mv(Tensor x, Tensor vector) { return call("matmul", x, vector); }
Tensor einsum_op(const Tensors& x, const std::string& equation) { return einsum(equation, x); }

}  // namespace

void add_arithmetic_ops(Rules& ops) {
  using Unary = Tensor(Tensor);
  constexpr std::pair<const char*, Unary*> unary[] = {
      {"acos", acos},      {"acosh", acosh},    {"asin", asin},           {"asinh", asinh}, {"atan", atan},
      {"atanh", atanh},    {"cosh", cosh},      {"sinh", sinh},           {"tan", tan},     {"log2", log2_op},
      {"log10", log10_op}, {"trunc", trunc_op}, {"isfinite", isfinite_op}};
  for (const auto& [name, function] : unary) ops.add(name, function, "x");
  ops.add("scale", scale, "x", "scale", "bias", "bias_after_scale");
  ops.add("increment", increment, "x", "value");
  ops.add("round", round_op, "x", arg("decimals") = 0);
  ops.add("fmax", fmax_op, "x", "y");
  ops.add("fmin", fmin_op, "x", "y");
  ops.add("prod", prod_op, "x", "axis", "keepdim", "reduce_all");
  ops.add("logsumexp", logsumexp_op, "x", "axis", "keepdim", "reduce_all");
  ops.add("frobenius_norm", frobenius_norm, "x", "axis", "keep_dim", "reduce_all");
  ops.add("amax", amax, "x", "axis", "keepdim");
  ops.add("amin", amin, "x", "axis", "keepdim");
  ops.add("all", all, "x", "axis", "keepdim");
  ops.add("argmax", index_of<argmax>, "x", "axis", "keepdims", "flatten", "dtype");
  ops.add("argmin", index_of<argmin>, "x", "axis", "keepdims", "flatten", "dtype");
  ops.add("cumsum", cumsum_op, "x", "axis", "flatten", "exclusive", "reverse");
  ops.add("cumprod", cumprod, "x", "dim", arg("exclusive") = false, arg("reverse") = false);
  ops.add("topk", topk, "x", "k", "axis", "largest");
  ops.add("argsort", argsort, "x", "axis", "descending");
  ops.add("dot", dot, "x", "y");
  ops.add("mv", mv, "x", "vec");
  ops.add("linear_v2", linear, "input", "weight", "bias", arg("transpose_weight") = false);
  ops.add("einsum", einsum_op, "x", "equation");
}

}  // namespace primfuse::paddle
