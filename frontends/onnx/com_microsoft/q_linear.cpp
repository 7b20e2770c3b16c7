// Standard ops between quantized tensors.

#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/quantization.h"
#include "frontends/onnx/com_microsoft/families.h"
#include "frontends/onnx/com_microsoft/norms.h"

namespace primfuse {
namespace {

using Operands = std::vector<std::optional<Tensor>>;

/// The input at `position`, which its scale and its zero point follow.
Tensor dequantized(const OnnxNode& n, int position) {
  const Tensor x = n.input(position);
  return call("dequantize_linear", x, per_tensor(n.input(position + 1)),
              per_tensor(zero_point(n, position + 2, x.dtype())));
}

/// By the scale at `position` and the zero point after it, whose dtype is by default that of `like`.
Tensor quantized(const OnnxNode& n, Tensor y, int position, Tensor like) {
  return call("quantize_linear", y, per_tensor(n.input(position)),
              per_tensor(zero_point(n, position + 1, like.dtype())));
}

/// The standard op, whose first operand and whose result may have their channels last.
Tensor in_layout(const OnnxNode& n, std::string_view op, int opset, Operands operands) {
  const bool moves = n.flag("channels_last", false);
  if (moves) operands[0] = call("moveaxis", *operands[0], -1, 1);
  const Tensor y = as_standard_op(n, op, opset, operands).first();
  return moves ? call("moveaxis", y, 1, -1) : y;
}

/// For an op whose inputs are `count` quantized operands, and then the result's scale and zero point.
Import in_reals(const char* op, int opset, int count) {
  return [=](const OnnxNode& n) {
    Operands operands;
    for (int i = 0; i < count; ++i) operands.emplace_back(dequantized(n, 3 * i));
    return quantized(n, in_layout(n, op, opset, operands), 3 * count, n.input(0));
  };
}

/// The axis is the last by default, at any opset.
Tensor q_linear_softmax(const OnnxNode& n) {
  const int opset = n.has("axis") && n.integer("opset") < 13 ? 1 : 13;
  n.ignore("opset");
  return in_reals("Softmax", opset, 1)(n).first();
}

Tensor q_linear_where(const OnnxNode& n) {
  const Tensor x = dequantized(n, 1);
  return quantized(n, call("where", n.input(0), x, dequantized(n, 4)), 7, n.input(1));
}

Tensor q_linear_concat(const OnnxNode& n) {
  Tensors pieces;
  for (int position = 2; position < n.input_count(); position += 3)
    pieces.push_back(dequantized(n, position));
  return quantized(n, call("concat", pieces, n.integer("axis")), 0, n.input(2));
}

Tensor q_linear_conv(const OnnxNode& n) {
  Operands operands;
  for (int position = 0; position < n.input_count(); ++position)
    operands.push_back(position == 0 ? n.input(0) : n.optional_input(position));
  return in_layout(n, "QLinearConv", 10, operands);
}

/// The tables and the norm's parameters are quantized. Their scales start at input 8, and their zero points
/// at 13.
Tensors q_embed_layer_normalization(const OnnxNode& n) {
  Operands operands;
  for (int position = 0; position < 8; ++position) {
    operands.push_back(n.optional_input(position));
    if (position >= 2 && position <= 6 && operands.back())
      operands.back() =
          dequantized(n.with_inputs({n.input(position), n.input(position + 6), n.input(position + 11)}), 0);
  }
  return embed_layer_normalization(n.with_inputs(operands));
}

}  // namespace

void add_q_linear_importers(Importers& ops) {
  for (const char* op : {"QuantizeLinear", "DequantizeLinear"})
    ops.add(op, since(1), inputs(2, 3), like_standard_op(op, 21));
  ops.add("QLinearAdd", since(1), inputs(7, 8), in_reals("Add", 14, 2));
  ops.add("QLinearMul", since(1), inputs(7, 8), in_reals("Mul", 14, 2));
  ops.add("QLinearAveragePool", since(1), inputs(4, 5), in_reals("AveragePool", 11, 1));
  ops.add("QLinearGlobalAveragePool", since(1), inputs(5), in_reals("GlobalAveragePool", 1, 1));
  ops.add("QLinearLeakyRelu", since(1), inputs(4, 5), in_reals("LeakyRelu", 16, 1));
  ops.add("QLinearReduceMean", since(1), inputs(4, 5), in_reals("ReduceMean", 13, 1));
  ops.add("QLinearSigmoid", since(1), inputs(4, 5), in_reals("Sigmoid", 13, 1));
  ops.add("QLinearSoftmax", since(1), inputs(5), q_linear_softmax);
  ops.add("QLinearWhere", since(1), inputs(9), q_linear_where);
  ops.add("QLinearConcat", since(1), inputs(5, any_number), q_linear_concat);
  ops.add("QLinearConv", since(1), inputs(8, 9), q_linear_conv);
  ops.add("QEmbedLayerNormalization", since(1), inputs(18), q_embed_layer_normalization);
}

}  // namespace primfuse
