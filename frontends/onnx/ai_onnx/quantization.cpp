#include "frontends/onnx/ai_onnx/quantization.h"

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/ai_onnx/windows.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

bool is_single(Tensor x) { return element_count(x.shape()) == 1; }

/// For an attribute where 0 means the default.
std::optional<DType> named_dtype(const OnnxNode& n, std::string_view name) {
  return n.integer(name, 0) == 0 ? std::nullopt : std::optional(n.dtype(name));
}

std::string type_name(const NarrowType* narrow, DType dtype) {
  return std::string(narrow ? narrow->name : to_text(dtype));
}

/// The zero point that is given, or 0 of the type that output_dtype names.
OnnxValue output_zero_point(const OnnxNode& n) {
  const NarrowType* narrow = n.narrow_type("output_dtype");
  const auto dtype = narrow ? narrow->dtype : named_dtype(n, "output_dtype");
  if (!n.optional_input(2)) return {zero_point(n, 2, dtype.value_or(DType::u8)), narrow};
  const OnnxValue zero = n.value(2);
  if (dtype && (narrow != zero.narrow || *dtype != zero.tensor.dtype())) {
    fail("output_dtype is {}, but the zero point is {}", type_name(narrow, *dtype),
         type_name(zero.narrow, zero.tensor.dtype()));
  }
  return zero;
}

/// E8M0 is a type for scales, and cannot even hold 0.
void require_quantized_type(const OnnxValue& x) {
  if (!is_integer(x.tensor.dtype()) || (x.narrow && x.narrow->name == "FLOAT8E8M0"))
    fail("{} is no type for quantized values", type_name(x.narrow, x.tensor.dtype()));
}

OnnxValue quantize_linear_v10(const OnnxNode& n) {
  const bool saturate = n.flag("saturate", true);
  const OnnxValue zero = output_zero_point(n);
  require_quantized_type(zero);
  const Tensor y = call("quantize_linear", n.value(0).numbers(), n.value(1).numbers(), zero.numbers(),
                        n.integer("axis", 1), n.integer("block_size", 0), named_dtype(n, "precision"));
  const NarrowType* to = zero.narrow;
  if (!to) return {y};
  if (to->format) return {call("encode_small_reals", y, to->format, saturate), to};
  return {call("clip", y, to->lowest(), to->lowest() + to->count() - 1), to};
}

Tensor dequantize_linear_v10(const OnnxNode& n) {
  const OnnxValue x = n.value(0);
  require_quantized_type(x);
  const auto zero = n.optional_input(2) ? std::optional(n.value(2)) : std::nullopt;
  if (zero && (zero->narrow != x.narrow || zero->tensor.dtype() != x.tensor.dtype())) {
    fail("needs values and a zero point of one type, got {} and {}", type_name(x.narrow, x.tensor.dtype()),
         type_name(zero->narrow, zero->tensor.dtype()));
  }
  return call("dequantize_linear", x.numbers(), n.value(1).numbers(),
              zero ? std::optional(zero->numbers()) : std::nullopt, n.integer("axis", 1),
              n.integer("block_size", 0), named_dtype(n, "output_dtype"));
}

Graph::Results dynamic_quantize_linear_v11(const OnnxNode& n) {
  return call_all("dynamic_quantize_linear", n.input(0));
}

Tensor dequantize_packed_v29(const OnnxNode& n) {
  return call("dequantize_blocks", n.input(0), n.text("format"), n.integers("shape"),
              n.dtype("output_dtype", DType::f32));
}

/// The radix and the group size, for which `bits` is a shorter spelling.
std::pair<int64_t, int64_t> code_groups(const OnnxNode& n) {
  if (n.has("bits") == n.has("radix")) fail("needs either bits, or radix and group_size");
  if (!n.has("bits")) return {n.integer("radix"), n.integer("group_size")};
  const int64_t bits = n.integer("bits");
  if (bits < 1 || bits > 8) fail("bits must be from 1 to 8, got {}", bits);
  return {1U << static_cast<unsigned>(bits), 1};
}

Tensor pack_v29(const OnnxNode& n) {
  const auto [radix, size] = code_groups(n);
  return call("pack_codes", n.input(0), radix, size, n.integer("axis", -1),
              n.dtype("output_type", DType::u8));
}

Tensor unpack_v29(const OnnxNode& n) {
  const auto [radix, size] = code_groups(n);
  return call("unpack_codes", n.input(0), dim_in(n.input(1), "the count"), radix, size,
              n.integer("axis", -1));
}

/// A vector that describes the left operand of a product has an element for each row.
Tensor per_row(Tensor parameter) {
  if (is_single(parameter)) return as_shape(parameter, {});
  return parameter.rank() == 1 ? call("unsqueeze", parameter, 1) : parameter;
}

Tensor mat_mul_integer_v10(const OnnxNode& n) {
  const Tensor a = n.input(0);
  const Tensor b = n.input(1);
  const Tensor a_zero = zero_point(n, 2, a.dtype());
  return integer_product(a, a_zero, b, zero_point(n, 3, b.dtype()));
}

Tensor per_channel(Tensor parameter, int axis, int rank) {
  if (is_single(parameter)) return as_shape(parameter, {});
  return call("unsqueeze", require_rank(parameter, 1, "a scale or zero point"), axis_run(1, rank - axis - 1));
}

/// Quantizes the i32 sums of a QLinear op, whose inputs 6 and 7 describe its result.
Tensor requantized(const OnnxNode& n, Tensor sums, Tensor left_scale, Tensor right_scale) {
  const auto in_single = [](Tensor scale) { return as_dtype(require_real(scale), DType::f32); };
  const Tensor product = call("multiply", in_single(left_scale), in_single(right_scale));
  const Tensor factor =
      call("expand", call("divide", product, in_single(per_tensor(n.input(6)))), sums.shape());
  return call("quantize_steps", call("multiply", as_dtype(sums, DType::f32), factor), per_tensor(n.input(7)));
}

Tensor q_linear_mat_mul_v10(const OnnxNode& n) {
  const Tensor sums = integer_product(n.input(0), n.input(2), n.input(3), n.input(5));
  return requantized(n, sums, per_row(n.input(1)), per_column(n.input(4)));
}

/// Centring comes first, so that the padding stands for the real number 0.
Tensor integer_conv(const OnnxNode& n, Tensor x_zero, Tensor w, Tensor w_zero, std::optional<Tensor> bias) {
  const Tensor x = call("subtract_zero_point", n.input(0), per_tensor(x_zero));
  const Tensor weights = call("subtract_zero_point", w, per_channel(w_zero, 0, w.rank()));
  return convolved(n, x, weights, bias);
}

Tensor conv_integer_v10(const OnnxNode& n) {
  const Tensor w = n.input(1);
  const Tensor x_zero = zero_point(n, 2, n.input(0).dtype());
  return integer_conv(n, x_zero, w, zero_point(n, 3, w.dtype()), std::nullopt);
}

Tensor q_linear_conv_v10(const OnnxNode& n) {
  const Tensor sums = integer_conv(n, n.input(2), n.input(3), n.input(5), n.optional_input(8));
  return requantized(n, sums, per_tensor(n.input(1)), per_channel(n.input(4), 1, sums.rank()));
}

}  // namespace

Tensor zero_point(const OnnxNode& n, int position, DType dtype) {
  const auto given = n.optional_input(position);
  return given ? *given : call_in(n.graph(), "full", Shape{}, 0, dtype);
}

Tensor per_tensor(Tensor parameter) {
  if (!is_single(parameter))
    fail("needs one scale or zero point for the whole tensor, got {}", parameter.type());
  return as_shape(parameter, {});
}

Tensor per_column(Tensor parameter) { return is_single(parameter) ? as_shape(parameter, {}) : parameter; }

Tensor integer_product(Tensor a, Tensor a_zero, Tensor b, Tensor b_zero) {
  const Tensor left = call("subtract_zero_point", a, per_row(a_zero));
  return call("matmul", left, call("subtract_zero_point", b, per_column(b_zero)));
}

void add_quantization_importers(Importers& ops) {
  ops.add("QuantizeLinear", since(10), inputs(2, 3), quantize_linear_v10);
  ops.add("DequantizeLinear", since(10), inputs(2, 3), dequantize_linear_v10);
  ops.add("DynamicQuantizeLinear", since(11), inputs(1), dynamic_quantize_linear_v11);
  ops.add("DequantizePacked", since(29), inputs(1), dequantize_packed_v29);
  ops.add("Pack", since(29), inputs(1), pack_v29);
  ops.add("Unpack", since(29), inputs(2), unpack_v29);
  ops.add("MatMulInteger", since(10), inputs(2, 4), mat_mul_integer_v10);
  ops.add("QLinearMatMul", since(10), inputs(8), q_linear_mat_mul_v10);
  ops.add("ConvInteger", since(10), inputs(2, 4), conv_integer_v10);
  ops.add("QLinearConv", since(10), inputs(8, 9), q_linear_conv_v10);
}

}  // namespace primfuse
