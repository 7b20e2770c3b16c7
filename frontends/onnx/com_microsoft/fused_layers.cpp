// Products and activations that ONNX Runtime's optimizer has joined.

#include <algorithm>

#include "decomp/operands.h"
#include "frontends/onnx/com_microsoft/families.h"

namespace primfuse {
namespace {

Import gelu_with_bias(bool approximate) {
  return [=](const OnnxNode& n) {
    const Tensor x = as_wide(n.input(0));
    return as_dtype(call("gelu", n.has_input(1) ? call("add", x, as_wide(n.input(1))) : x, approximate),
                    n.input(0).dtype());
  };
}

Tensor quick_gelu(const OnnxNode& n) { return call("swish", n.input(0), n.real("alpha", 1.702F)); }

Tensor scaled_silu(const OnnxNode& n) {
  const double alpha = n.real("alpha", 1);
  return call("silu", call("scale", n.input(0), n.has_input(1) ? ArgValue(n.input(1)) : alpha));
}

Tensor gated_add(const OnnxNode& n) {
  const Tensor gate = n.has_input(3) ? call("sigmoid", call("matmul", n.input(2), n.input(3))) : n.input(2);
  return call("add", n.input(0), call("multiply", n.input(1), gate));
}

Tensors linear_attention_gate(const OnnxNode& n) {
  const Tensor rate = call("softplus", call("add", as_wide(n.input(0)), n.input(1)));
  const Tensor decay = as_dtype(call("multiply", rate, n.input(2)), n.input(0).dtype());
  return n.has_input(3) ? Tensors{decay, call("sigmoid", n.input(3))} : Tensors{decay};
}

/// The parameters are the attributes alpha and beta of the activation's own op, or the bounds of Clip.
Tensor fused_activation(const OnnxNode& n, Tensor y, const std::vector<double>& parameters) {
  struct Activation {
    std::string_view op, rule;
    size_t parameters = 0;
  };
  constexpr Activation activations[] = {{"Clip", "clip", 2},
                                        {"Elu", "elu", 1},
                                        {"HardSigmoid", "hardsigmoid", 2},
                                        {"HardSwish", "hardswish"},
                                        {"LeakyRelu", "leaky_relu", 1},
                                        {"Relu", "relu"},
                                        {"Selu", "selu", 2},
                                        {"Sigmoid", "sigmoid"},
                                        {"Softplus", "softplus"},
                                        {"Softsign", "softsign"},
                                        {"Tanh", "tanh"},
                                        {"ThresholdedRelu", "thresholded_relu", 1}};
  if (!n.has("activation")) return y;
  const auto* found = std::ranges::find(activations, n.text("activation"), &Activation::op);
  if (found == std::end(activations))
    fail("does not take the activation {}", quoted_text(n.text("activation")));
  if (parameters.size() < found->parameters)
    fail("the activation {} needs {} parameters", found->op, found->parameters);
  std::vector<Arg> arguments = {{"", y}};
  for (size_t i = 0; i < found->parameters; ++i) arguments.push_back({"", parameters[i]});
  return standard_rules().call(n.graph(), found->rule, arguments).at(0).value();
}

Tensor fused_conv(const OnnxNode& n) {
  const Tensor y = as_standard_op(n, "Conv", 11, {n.input(0), n.input(1), n.optional_input(2)}).first();
  return fused_activation(n, n.has_input(3) ? call("add", y, n.input(3)) : y,
                          n.has("activation_params") ? n.reals("activation_params") : std::vector<double>{});
}

/// Selu has its gamma first.
Tensor fused_gemm(const OnnxNode& n) {
  std::vector<double> parameters;
  for (const char* name : {"activation_gamma", "activation_alpha", "activation_beta"}) {
    if (n.has(name)) parameters.push_back(n.real(name));
  }
  return fused_activation(n, like_standard_op("Gemm", 13)(n).first(), parameters);
}

Tensor fused_mat_mul(const OnnxNode& n) {
  const auto operand = [&](int position, const char* moves_batch) {
    return n.flag(moves_batch, false) ? call("moveaxis", n.input(position), 0, -2) : n.input(position);
  };
  const Tensor a = operand(0, "transBatchA"), b = operand(1, "transBatchB");
  const Tensor y =
      call("matmul", a, b, n.flag("transA", false) && a.rank() > 1, n.flag("transB", false) && b.rank() > 1);
  return n.real("alpha", 1) == 1 ? y : call("scale", y, n.real("alpha"));
}

}  // namespace

void add_fused_layer_importers(Importers& ops) {
  ops.add("Gelu", since(1), inputs(1), gelu_with_bias(false));
  ops.add("BiasGelu", since(1), inputs(2), gelu_with_bias(false));
  ops.add("FastGelu", since(1), inputs(1, 2), gelu_with_bias(true));
  ops.add("QuickGelu", since(1), inputs(1), quick_gelu);
  ops.add("ScaledSiLU", since(1), inputs(1, 2), scaled_silu);
  ops.add("GatedAdd", since(1), inputs(3, 4), gated_add);
  ops.add("LinearAttentionGate", since(1), inputs(3, 4), linear_attention_gate);
  ops.add("FusedConv", since(1), inputs(2, 4), fused_conv);
  ops.add("FusedGemm", since(1), inputs(2, 3), fused_gemm);
  ops.add("FusedMatMul", since(1), inputs(2), fused_mat_mul);
  ops.add("TransposeMatMul", since(1), inputs(2), fused_mat_mul);
}

}  // namespace primfuse
