#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

/// Before opset 7, only the second operand broadcasts, and its first axis meets the first operand's `axis`.
Import binary_v1(const char* rule) {
  return [rule](const OnnxNode& n) {
    const Tensor a = n.input(0);
    Tensor b = n.input(1);
    n.ignore("axis");
    if (n.flag("broadcast", false) && n.has("axis")) {
      Shape aligned = b.shape();
      aligned.resize(std::max(b.rank(), a.rank() - resolve_axis(n.integer("axis"), a.rank())), 1);
      b = as_shape(b, aligned);
    }
    return call(rule, a, call("expand", b, a.shape()));
  };
}

void add_binary(Importers& ops, const char* op, const char* rule) {
  ops.add(op, since(1), inputs(2), binary_v1(rule));
  ops.add(op, since(7), inputs(2), same_as(rule));
}

/// From opset 12 the exponent has a dtype of its own. The result has that of the base.
Tensor pow_v12(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Tensor y = n.input(1);
  // f32 would round a large integer exponent, and so lose whether it is odd.
  const bool f32_holds_y = is_real(y.dtype()) || byte_size(y.dtype()) <= 2 ||
                           (y.uniform() && y.uniform()->cast(DType::f32).whole() == y.uniform()->whole());
  const DType common = x.dtype() == y.dtype()               ? x.dtype()
                       : is_real(x.dtype()) && !f32_holds_y ? DType::f64
                       : is_real(x.dtype())                 ? compute_type(x.dtype())
                       : is_real(y.dtype())                 ? DType::f64
                                                            : DType::i64;
  return as_dtype(call("elementwise_pow", as_dtype(x, common), as_dtype(y, common)), x.dtype());
}

Tensor mod_v10(const OnnxNode& n) {
  return call(n.flag("fmod", false) ? "truncated_mod" : "remainder", n.input(0), n.input(1));
}

Tensor bit_shift_v11(const OnnxNode& n) {
  const bool left = n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return call(left ? "bitwise_left_shift" : "bitwise_right_shift", n.input(0), n.input(1));
}

Tensor is_inf_v10(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const bool positive = n.flag("detect_positive", true);
  const bool negative = n.flag("detect_negative", true);
  if (positive && negative) return call("isinf", x);
  if (!positive && !negative) return call("full_like", x, false, DType::boolean);
  return call("equal", require_real(x), positive ? Scalar::highest(DType::f64) : Scalar::lowest(DType::f64));
}

Tensor folded(const char* rule, const Tensors& operands) {
  Tensor result = operands[0];
  for (const Tensor& next : std::span(operands).subspan(1)) result = call(rule, result, next);
  return result;
}

Tensor total(const Tensors& terms) {
  const auto like_first = [&](const Tensor& term) { return term.shape() == terms[0].shape(); };
  return std::ranges::all_of(terms, like_first) ? call("add_n", terms) : folded("add", terms);
}

Tensor max_v1(const OnnxNode& n) { return folded("maximum", n.inputs()); }
Tensor min_v1(const OnnxNode& n) { return folded("minimum", n.inputs()); }
Tensor sum_v1(const OnnxNode& n) { return total(n.inputs()); }

Tensor mean_v1(const OnnxNode& n) {
  Tensors terms = n.inputs();
  std::ranges::transform(terms, terms.begin(), as_wide);
  return as_dtype(call("divide", total(terms), terms.size()), n.input(0).dtype());
}

/// Reals round to the nearest integer, of which the high bits are dropped.
Tensor wrapped(Tensor x, const NarrowType& to) {
  const Tensor bytes = as_dtype(is_real(x.dtype()) ? as_dtype(call("round", x), DType::i32) : x, to.dtype);
  const Tensor above_lowest = call("bitwise_and", call("subtract", bytes, to.lowest()), to.count() - 1);
  return call("add", above_lowest, to.lowest());
}

OnnxValue converted(const OnnxNode& n, const NarrowType* narrow, DType to) {
  const bool saturate = n.flag("saturate", true);
  const std::string round_mode = n.choice("round_mode", {"up", "down", "nearest"}, "up");
  const Tensor x = n.value(0).numbers();
  if (!narrow) return {call("cast", x, to)};
  return {narrow->format ? call("encode_small_reals", x, narrow->format, saturate, round_mode)
                         : wrapped(x, *narrow),
          narrow};
}

OnnxValue cast_v6(const OnnxNode& n) {
  const NarrowType* narrow = n.narrow_type("to");
  return converted(n, narrow, narrow ? narrow->dtype : n.dtype("to"));
}

OnnxValue cast_like_v15(const OnnxNode& n) { return converted(n, n.value(1).narrow, n.input(1).dtype()); }

}  // namespace

void add_arithmetic_importers(Importers& ops) {
  add_binary(ops, "Add", "add");
  add_binary(ops, "Sub", "subtract");
  add_binary(ops, "Mul", "multiply");
  add_binary(ops, "Div", "divide");
  add_binary(ops, "Pow", "elementwise_pow");
  ops.add("Pow", since(12), inputs(2), pow_v12);
  ops.add("Mod", since(10), inputs(2), mod_v10);
  ops.add("Max", since(1), inputs(1, any_number), max_v1);
  ops.add("Min", since(1), inputs(1, any_number), min_v1);
  ops.add("Sum", since(1), inputs(1, any_number), sum_v1);
  ops.add("Mean", since(1), inputs(1, any_number), mean_v1);

  ops.add("Neg", since(1), inputs(1), same_as("neg"));
  ops.add("Abs", since(1), inputs(1), same_as("abs"));
  ops.add("Sign", since(9), inputs(1), same_as("sign"));
  ops.add("Floor", since(1), inputs(1), same_as("floor"));
  ops.add("Ceil", since(1), inputs(1), same_as("ceil"));
  ops.add("Round", since(11), inputs(1), same_as("round"));
  ops.add("Reciprocal", since(1), inputs(1), same_as("reciprocal"));
  ops.add("Sqrt", since(1), inputs(1), same_as("sqrt"));
  ops.add("Exp", since(1), inputs(1), same_as("exp"));
  ops.add("Log", since(1), inputs(1), same_as("log"));
  ops.add("Expm1", since(29), inputs(1), same_as("expm1"));
  ops.add("Log1p", since(29), inputs(1), same_as("log1p"));
  ops.add("Tanh", since(1), inputs(1), same_as("tanh"));
  ops.add("Erf", since(9), inputs(1), same_as("erf"));
  ops.add("Sin", since(7), inputs(1), same_as("sin"));
  ops.add("Cos", since(7), inputs(1), same_as("cos"));
  ops.add("Tan", since(7), inputs(1), same_as("tan"));
  ops.add("Asin", since(7), inputs(1), same_as("asin"));
  ops.add("Acos", since(7), inputs(1), same_as("acos"));
  ops.add("Atan", since(7), inputs(1), same_as("atan"));
  ops.add("Sinh", since(9), inputs(1), same_as("sinh"));
  ops.add("Cosh", since(9), inputs(1), same_as("cosh"));
  ops.add("Asinh", since(9), inputs(1), same_as("asinh"));
  ops.add("Acosh", since(9), inputs(1), same_as("acosh"));
  ops.add("Atanh", since(9), inputs(1), same_as("atanh"));

  add_binary(ops, "Equal", "equal");
  add_binary(ops, "Less", "less_than");
  add_binary(ops, "Greater", "greater_than");
  ops.add("LessOrEqual", since(12), inputs(2), same_as("less_equal"));
  ops.add("GreaterOrEqual", since(12), inputs(2), same_as("greater_equal"));
  ops.add("IsNaN", since(9), inputs(1), same_as("isnan"));
  ops.add("IsInf", since(10), inputs(1), is_inf_v10);
  ops.add("Where", since(9), inputs(3), same_as("where"));

  add_binary(ops, "And", "logical_and");
  add_binary(ops, "Or", "logical_or");
  add_binary(ops, "Xor", "logical_xor");
  ops.add("Not", since(1), inputs(1), same_as("logical_not"));
  ops.add("BitwiseAnd", since(18), inputs(2), same_as("bitwise_and"));
  ops.add("BitwiseOr", since(18), inputs(2), same_as("bitwise_or"));
  ops.add("BitwiseXor", since(18), inputs(2), same_as("bitwise_xor"));
  ops.add("BitwiseNot", since(18), inputs(1), same_as("bitwise_not"));
  ops.add("BitShift", since(11), inputs(2), bit_shift_v11);

  ops.add("BitCast", since(26), inputs(1),
          [](const OnnxNode& n) { return call("view_dtype", n.input(0), n.dtype("to")); });
  ops.add("Cast", since(6), inputs(1), cast_v6);
  ops.add("CastLike", since(15), inputs(2), cast_like_v15);
}

}  // namespace primfuse
