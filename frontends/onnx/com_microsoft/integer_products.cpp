// Products of 8-bit operands that are scaled back to reals, and the layers made of them.

#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/quantization.h"
#include "frontends/onnx/ai_onnx/recurrent.h"
#include "frontends/onnx/com_microsoft/attention.h"
#include "frontends/onnx/com_microsoft/families.h"

namespace primfuse {
namespace {

Tensor in_single(Tensor x) { return as_dtype(require_real(x), DType::f32); }

Tensor scaled_sums(Tensor sums, Tensor factor) {
  return call("multiply", as_dtype(sums, DType::f32), call("expand", factor, sums.shape()));
}

/// Of a left operand and a right one.
Tensor joint_scale(Tensor left, Tensor right) {
  const Tensor wide = in_single(per_column(left));
  return call("multiply", wide, in_single(per_column(right)));
}

Tensor with_bias(Tensor y, const std::optional<Tensor>& bias) {
  return bias ? call("add", y, in_single(require_shape(*bias, {y.dim(-1)}, "the bias"))) : y;
}

Tensor mat_mul_integer_to_float(const OnnxNode& n) {
  const Tensor a = n.input(0);
  const Tensor b = n.input(1);
  const Tensor a_zero = per_tensor(zero_point(n, 4, a.dtype()));
  const Tensor sums = integer_product(a, a_zero, b, zero_point(n, 5, b.dtype()));
  const Tensor y = scaled_sums(sums, joint_scale(n.input(2), n.input(3)));
  return as_dtype(with_bias(y, n.optional_input(6)), n.input(2).dtype());
}

Tensor dynamic_quantize_mat_mul(const OnnxNode& n) {
  const Graph::Results a = call_all("dynamic_quantize_linear", n.input(0));
  return mat_mul_integer_to_float(
      n.with_inputs({a[0], n.input(1), a[1], n.input(2), a[2], n.optional_input(3), n.optional_input(4)}));
}

/// C is in the units of the sums. Without a scale for the result, that stays real.
Tensor q_gemm(const OnnxNode& n) {
  const auto matrix = [&](int position, const char* role, const char* flag) {
    const Tensor x = require_rank(n.input(position), 2, role);
    return n.flag(flag, false) ? call("transpose", x, Ints{1, 0}) : x;
  };
  const Tensor a = matrix(0, "A", "transA");
  const Tensor b = matrix(3, "B", "transB");
  Tensor sums = integer_product(a, per_tensor(n.input(2)), b, n.input(5));
  if (const auto c = n.optional_input(6)) sums = call("add", sums, call("expand", *c, sums.shape()));
  const Tensor left_scale = call("multiply", per_tensor(n.input(1)), n.real("alpha", 1));
  const Tensor factor = joint_scale(left_scale, n.input(4));
  if (!n.optional_input(7) && !n.optional_input(8)) return scaled_sums(sums, factor);
  const Tensor steps = scaled_sums(sums, call("divide", factor, in_single(per_tensor(n.input(7)))));
  return call("quantize_steps", steps, per_tensor(n.input(8)));
}

/// The file has them as [directions, features, gates], with a scale and a zero point for each direction, or
/// for each of its gates.
Tensor lstm_weights(const OnnxNode& n, int position, int scale_position) {
  const Tensor codes = call("transpose", require_rank(n.input(position), 3, "the weights"), Ints{0, 2, 1});
  const auto each_row = [&](Tensor x) {
    const Shape shape = {codes.dim(0), x.rank() == 1 ? 1 : codes.dim(1)};
    require_shape(x, x.rank() == 1 ? Shape{shape[0]} : shape, "a scale or zero point");
    return as_shape(x, concatenated(shape, {1}));
  };
  const Tensor scale = each_row(n.input(scale_position));
  return call("dequantize_linear", codes, scale, each_row(n.input(scale_position + 1)), 2, codes.dim(2));
}

Graph::Results dynamic_quantize_lstm(const OnnxNode& n) {
  std::vector<std::optional<Tensor>> operands = {n.input(0), lstm_weights(n, 1, 8), lstm_weights(n, 2, 10)};
  for (int position = 3; position < 8; ++position) operands.push_back(n.optional_input(position));
  return recurrent_layer(n.with_inputs(operands), "LSTM", /*dynamic_quantize=*/true);
}

Tensors q_attention(const OnnxNode& n) {
  const Tensor projected = mat_mul_integer_to_float(n.with_inputs(
      {require_rank(n.input(0), 3, "the input"), require_rank(n.input(1), 2, "the weights"),
       per_tensor(n.input(3)), n.input(4), n.optional_input(6), n.optional_input(7), n.input(2)}));
  return attention_after_product(n, projected, n.optional_input(5), n.optional_input(8), std::nullopt);
}

}  // namespace

void add_integer_product_importers(Importers& ops) {
  ops.add("MatMulIntegerToFloat", since(1), inputs(4, 7), mat_mul_integer_to_float);
  ops.add("DynamicQuantizeMatMul", since(1), inputs(3, 5), dynamic_quantize_mat_mul);
  ops.add("QGemm", since(1), inputs(6, 9), q_gemm);
  ops.add("QAttention", since(1), inputs(5, 9), q_attention);
  ops.add("DynamicQuantizeLSTM", since(1), inputs(12), dynamic_quantize_lstm);
}

}  // namespace primfuse
