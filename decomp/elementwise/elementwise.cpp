#include <algorithm>
#include <cmath>
#include <limits>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor unary(ScalarOp op, Tensor x) { return prim::elementwise(op, {x}); }

Tensor binary(ScalarOp op, const TensorLike& x, const TensorLike& y) {
  return prim::elementwise(op, broadcast_together({x, y}));
}

Tensor to_whole(ScalarOp op, Tensor x) { return is_integer(x.dtype()) ? x : unary(op, x); }

Tensor truth(Tensor x) { return cast(x, DType::boolean); }

/// Whether these are integers whose quotient is known to truncate and floor alike. Taking the short way
/// then keeps the data of shape arithmetic.
bool truncation_floors(const Tensors& operands) {
  return std::ranges::all_of(operands, [](const Tensor& x) {
    const auto data = x.data();
    const auto nonnegative = [](const Dim& element) { return provably_at_most(0, element); };
    return !is_real(x.dtype()) &&
           (!is_signed(x.dtype()) || (data && std::ranges::all_of(*data, nonnegative)));
  });
}

/// Where a truncated quotient, which left `rest`, is one above the floored one.
Tensor truncated_upwards(Tensor rest, Tensor divisor) {
  const Tensor inexact = not_equal(rest, 0);
  const Tensor rest_negative = less_than(rest, 0);
  return bitwise_and(inexact, bitwise_xor(rest_negative, less_than(divisor, 0)));
}

}  // namespace

Tensor cast(Tensor x, DType dtype) {
  return x.dtype() == dtype && !is_half(dtype) ? x : prim::cast(x, dtype);
}

Tensor bitcast(Tensor x, DType dtype) {
  const bool has_bool = x.dtype() == DType::boolean || dtype == DType::boolean;
  return has_bool && byte_size(x.dtype()) == byte_size(dtype) ? cast(x, dtype) : prim::bitcast(x, dtype);
}

Tensor require_real(Tensor x) {
  if (!is_real(x.dtype())) fail("needs a floating-point tensor, got {}: cast it to f32", x.type());
  return x;
}

Tensor add(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::add, x, y); }
Tensor subtract(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::subtract, x, y); }
Tensor multiply(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::multiply, x, y); }
Tensor divide(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::divide, x, y); }
Tensor truncated_mod(const TensorLike& x, const TensorLike& y) {
  return binary(ScalarOp::truncated_mod, x, y);
}
Tensor maximum(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::maximum, x, y); }
Tensor minimum(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::minimum, x, y); }

Tensor elementwise_pow(const TensorLike& x, const TensorLike& y) {
  return binary(ScalarOp::elementwise_pow, x, y);
}

Tensor multiply_add(const TensorLike& x, const TensorLike& y, const TensorLike& z) {
  return prim::elementwise(ScalarOp::multiply_add, broadcast_together({x, y, z}));
}

Tensor floor_divide(const TensorLike& x, const TensorLike& y) {
  const Tensors operands = broadcast_together({x, y});
  if (truncation_floors(operands)) return operands[0] / operands[1];
  return in_f32(operands[0], [&](Tensor dividend) {
    const Tensor divisor = widened(operands[1]);
    const Tensor quotient = dividend / divisor;
    const Tensor rest = truncated_mod(dividend, divisor);
    const Tensor excess = cast(truncated_upwards(rest, divisor), dividend.dtype());
    if (!is_real(dividend.dtype())) return quotient - excess;
    // floor(x / y) is wrong where the division rounds up to a whole number, as 1 / 0.1 does.
    const Tensor floored = round((dividend - rest) / divisor) - excess;
    return where(equal(divisor, 0), quotient, floored);
  });
}

Tensor remainder(const TensorLike& x, const TensorLike& y) {
  const Tensors operands = broadcast_together({x, y});
  const Tensor rest = truncated_mod(operands[0], operands[1]);
  if (truncation_floors(operands)) return rest;
  const Tensor wrapped = rest + operands[1];
  const Tensor floored = where(truncated_upwards(rest, operands[1]), wrapped, rest);
  if (!is_real(rest.dtype())) return floored;
  const Tensor zero_like_y = where(less_than(operands[1], 0), -0.0, full_like(rest, 0));
  return with_derivative(where(equal(rest, 0), zero_like_y, floored), floored,
                         [](const Backward& at) { return at.g; });
}

Tensor negate(Tensor x) { return unary(ScalarOp::negate, x); }
Tensor abs(Tensor x) { return unary(ScalarOp::abs, x); }
Tensor floor(Tensor x) { return to_whole(ScalarOp::floor, x); }
Tensor ceil(Tensor x) { return to_whole(ScalarOp::ceil, x); }
Tensor round(Tensor x) { return to_whole(ScalarOp::round, x); }
Tensor trunc(Tensor x) { return is_real(x.dtype()) ? where(less_than(x, 0), ceil(x), floor(x)) : x; }
Tensor exp(Tensor x) { return unary(ScalarOp::exp, require_real(x)); }
Tensor expm1(Tensor x) { return unary(ScalarOp::expm1, require_real(x)); }
Tensor log(Tensor x) { return unary(ScalarOp::log, require_real(x)); }
Tensor log1p(Tensor x) { return unary(ScalarOp::log1p, require_real(x)); }
Tensor tanh(Tensor x) { return unary(ScalarOp::tanh, require_real(x)); }
Tensor erf(Tensor x) { return unary(ScalarOp::erf, require_real(x)); }
Tensor erfc(Tensor x) { return unary(ScalarOp::erfc, require_real(x)); }
Tensor sin(Tensor x) { return unary(ScalarOp::sin, require_real(x)); }
Tensor cos(Tensor x) { return unary(ScalarOp::cos, require_real(x)); }

Tensor round_to(Tensor x, int decimals) {
  if (decimals == 0) return round(x);
  const int most = x.dtype() == DType::f64 ? 308 : 38;  // So that the unit is finite.
  if (decimals < -most || decimals > most)
    fail("decimals must be in -{0}..{0} for {1}, got {2}", most, x.dtype(), decimals);
  const double unit = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return in_f32(require_real(x), [&](Tensor wide) {
    if (decimals < 0) return round(wide / unit) * unit;
    // A number so large that scaling overflows has no such decimals.
    const Tensor scaled = wide * unit;
    return without_derivative(where(isinf(scaled), wide, round(scaled) / unit));
  });
}

Tensor sign(Tensor x) {
  if (is_signed(x.dtype())) return maximum(minimum(x, 1), -1);
  if (!is_real(x.dtype())) return minimum(x, 1);
  const Tensor unless_positive = where(less_than(x, 0), -1, x);
  return without_derivative(where(greater_than(x, 0), 1, unless_positive));
}

Tensor equal(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::equal, x, y); }
Tensor not_equal(const TensorLike& x, const TensorLike& y) { return bitwise_not(equal(x, y)); }
Tensor less_than(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::less_than, x, y); }
Tensor less_equal(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::less_equal, x, y); }
Tensor greater_than(const TensorLike& x, const TensorLike& y) { return less_than(y, x); }
Tensor greater_equal(const TensorLike& x, const TensorLike& y) { return less_equal(y, x); }
Tensor isnan(Tensor x) { return not_equal(x, x); }
Tensor isfinite(Tensor x) { return logical_not(logical_or(isnan(x), isinf(x))); }

Tensor isinf(Tensor x) {
  if (!is_real(x.dtype())) return full(x.graph(), x.shape(), false, DType::boolean);
  return equal(abs(x), std::numeric_limits<double>::infinity());
}

Tensor where(Tensor condition, const TensorLike& x, const TensorLike& y) {
  if (condition.dtype() != DType::boolean) fail("the condition must be bool, got {}", condition.type());
  Graph& graph = condition.graph();
  Shape shape = condition.shape();
  DType dtype = is_real(y.own_dtype()) ? y.own_dtype() : x.own_dtype();
  for (const Tensor* side : {x.tensor(), y.tensor()}) {
    if (!side) continue;
    shape = broadcast_shapes(graph, shape, side->shape());
    dtype = side->dtype();
  }
  if (x.tensor() && x.own_dtype() != dtype) {
    fail("needs choices of one dtype, got {} and {}: cast one of them", x.own_dtype(), dtype);
  }
  return prim::elementwise(ScalarOp::where, {broadcast_to(condition, shape), full(graph, shape, x, dtype),
                                             full(graph, shape, y, dtype)});
}

Tensor bitwise_and(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::bitwise_and, x, y); }
Tensor bitwise_or(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::bitwise_or, x, y); }
Tensor bitwise_xor(const TensorLike& x, const TensorLike& y) { return binary(ScalarOp::bitwise_xor, x, y); }
Tensor bitwise_not(Tensor x) { return unary(ScalarOp::bitwise_not, x); }

Tensor bitwise_left_shift(const TensorLike& x, const TensorLike& y) {
  return binary(ScalarOp::shift_left, x, y);
}
Tensor bitwise_right_shift(const TensorLike& x, const TensorLike& y) {
  return binary(ScalarOp::shift_right, x, y);
}

Tensor logical_and(Tensor x, Tensor y) { return bitwise_and(truth(x), truth(y)); }
Tensor logical_or(Tensor x, Tensor y) { return bitwise_or(truth(x), truth(y)); }
Tensor logical_xor(Tensor x, Tensor y) { return bitwise_xor(truth(x), truth(y)); }
Tensor logical_not(Tensor x) { return bitwise_not(truth(x)); }

void add_elementwise_rules(Rules& rules) {
  rules.add("cast", cast, "x", "dtype");
  rules.add("view_dtype", bitcast, "input", "dtype");
  rules.add("where", where, "condition", "x", "y");
  rules.add("add", add, "x", "y");
  rules.add("subtract", subtract, "x", "y");
  rules.add("multiply", multiply, "x", "y");
  rules.add("divide", divide, "x", "y");
  rules.add("floor_divide", floor_divide, "x", "y");
  rules.add("remainder", remainder, "x", "y");
  rules.add("truncated_mod", truncated_mod, "x", "y");
  rules.add("elementwise_pow", elementwise_pow, "x", "y");
  rules.add("maximum", maximum, "x", "y");
  rules.add("minimum", minimum, "x", "y");
  rules.add("equal", equal, "x", "y");
  rules.add("not_equal", not_equal, "x", "y");
  rules.add("less_than", less_than, "x", "y");
  rules.add("less_equal", less_equal, "x", "y");
  rules.add("greater_than", greater_than, "x", "y");
  rules.add("greater_equal", greater_equal, "x", "y");
  rules.add("bitwise_and", bitwise_and, "x", "y");
  rules.add("bitwise_or", bitwise_or, "x", "y");
  rules.add("bitwise_xor", bitwise_xor, "x", "y");
  rules.add("bitwise_left_shift", bitwise_left_shift, "x", "y");
  rules.add("bitwise_right_shift", bitwise_right_shift, "x", "y");
  rules.add("logical_and", logical_and, "x", "y");
  rules.add("logical_or", logical_or, "x", "y");
  rules.add("logical_xor", logical_xor, "x", "y");
  rules.add("neg", negate, "x");
  rules.add("abs", abs, "x");
  rules.add("sign", sign, "x");
  rules.add("floor", floor, "x");
  rules.add("ceil", ceil, "x");
  rules.add("round", round_to, "x", arg("decimals") = 0);
  rules.add("trunc", trunc, "input");
  rules.add("exp", exp, "x");
  rules.add("expm1", expm1, "x");
  rules.add("log", log, "x");
  rules.add("log1p", log1p, "x");
  rules.add("tanh", tanh, "x");
  rules.add("erf", erf, "x");
  rules.add("erfc", erfc, "x");
  rules.add("sin", sin, "x");
  rules.add("cos", cos, "x");
  rules.add("isnan", isnan, "x");
  rules.add("isfinite", isfinite, "x");
  rules.add("isinf", isinf, "x");
  rules.add("bitwise_not", bitwise_not, "x");
  rules.add("logical_not", logical_not, "x");
}

}  // namespace primfuse
