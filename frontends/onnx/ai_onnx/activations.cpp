#include <algorithm>
#include <limits>

#include "decomp/axes.h"
#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

Tensor leaky_relu_v1(const OnnxNode& n) { return call("leaky_relu", n.input(0), n.real("alpha", 0.01F)); }

Tensor swish_v24(const OnnxNode& n) {
  const double alpha = n.real("alpha", 1);
  return call("swish", n.input(0), alpha == 1 ? std::nullopt : std::optional(alpha));
}

Tensor hard_sigmoid_v1(const OnnxNode& n) {
  return call("hardsigmoid", n.input(0), n.real("alpha", 0.2F), n.real("beta", 0.5));
}

bool approximates(const OnnxNode& n) { return n.choice("approximate", {"none", "tanh"}, "none") == "tanh"; }
Tensor gelu_v20(const OnnxNode& n) { return call("gelu", n.input(0), approximates(n)); }

/// Unlike the rules, ONNX does not broadcast.
Tensor gated_values(const OnnxNode& n) { return require_shape_of(n.input(1), n.input(0), "B"); }

Tensor swiglu_v28(const OnnxNode& n) {
  return call("swiglu", n.input(0), gated_values(n), n.real("alpha", 1));
}
Tensor geglu_v29(const OnnxNode& n) { return call("geglu", n.input(0), gated_values(n), approximates(n)); }

/// ONNX has no threshold beyond which the result is x.
Tensor softplus_v1(const OnnxNode& n) {
  return call("softplus", n.input(0), arg("threshold") = std::nullopt);
}

/// Before opset 13, all axes from `axis` on form one row.
Import softmax_v1(const char* rule) {
  return [rule](const OnnxNode& n) {
    const Tensor x = n.input(0);
    const int axis = resolve_axis(n.integer("axis", std::min(1, x.rank() - 1)), x.rank());
    if (axis == x.rank() - 1) return call(rule, x, -1);
    const Tensor rows = call(rule, call("flatten", x, axis, -1), -1);
    return as_shape(rows, x.shape());
  };
}

Import softmax_v13(const char* rule) {
  return [rule](const OnnxNode& n) { return call(rule, n.input(0), n.integer("axis", -1)); };
}

Tensor clip_v6(const OnnxNode& n) {
  constexpr double largest = std::numeric_limits<float>::max();
  return call("clip", n.input(0), n.real("min", -largest), n.real("max", largest));
}

Tensor clip_v11(const OnnxNode& n) {
  return call("clip", n.input(0), n.optional_input(1), n.optional_input(2));
}

/// Dropout at inference: the input, and a mask that keeps everything.
Tensors keep_all(const OnnxNode& n, DType mask) {
  const Tensor x = n.input(0);
  if (!n.wants_output(1)) return {x};
  return {x, call("full_like", x, 1, mask)};
}

void refuse_training(double ratio) {
  if (ratio != 0) fail("needs inference mode, got training with the ratio {:g}; export in eval mode", ratio);
}

Tensors dropout_v1(const OnnxNode& n) {
  const double ratio = n.real("ratio", 0.5);
  if (!n.flag("is_test", false)) refuse_training(ratio);
  return keep_all(n, n.input(0).dtype());
}

Tensors dropout_v7(const OnnxNode& n) {
  n.ignore("ratio");
  return keep_all(n, n.input(0).dtype());
}

Tensors dropout_v10(const OnnxNode& n) {
  n.ignore("ratio");
  return keep_all(n, DType::boolean);
}

Tensors dropout_v12(const OnnxNode& n) {
  n.ignore("seed");
  const auto ratio = n.optional_input(1);
  const auto training = n.optional_input(2);
  if (training && known_scalar(*training, "the training mode").as_real() != 0) {
    refuse_training(ratio ? known_scalar(*ratio, "the ratio").as_real() : 0.5);
  }
  return keep_all(n, DType::boolean);
}

Import with_alpha(const char* rule) {
  return [rule](const OnnxNode& n) { return call(rule, n.input(0), n.real("alpha", 1)); };
}

/// Before opset 7, a vector holds a slope for each channel.
Tensor prelu_v1(const OnnxNode& n) {
  const bool by_channel = n.input(1).rank() == 1 && n.input(0).rank() > 1;
  return call("prelu", n.input(0), n.input(1), arg("mode") = by_channel ? "channel" : "element");
}

Tensor prelu_v7(const OnnxNode& n) { return call("prelu", n.input(0), n.input(1), arg("mode") = "element"); }

Tensor selu_v6(const OnnxNode& n) {
  return call("selu", n.input(0), n.real("gamma", 1.05070102F), n.real("alpha", 1.67326319F));
}

Tensor shrink_v9(const OnnxNode& n) {
  return call("shrink", n.input(0), n.real("lambd", 0.5), n.real("bias", 0));
}

}  // namespace

void add_activation_importers(Importers& ops) {
  ops.add("Relu", since(1), inputs(1), same_as("relu"));
  ops.add("LeakyRelu", since(1), inputs(1), leaky_relu_v1);
  ops.add("Elu", since(1), inputs(1), with_alpha("elu"));
  ops.add("Sigmoid", since(1), inputs(1), same_as("sigmoid"));
  ops.add("HardSigmoid", since(1), inputs(1), hard_sigmoid_v1);
  ops.add("HardSwish", since(14), inputs(1), same_as("hardswish"));
  ops.add("Gelu", since(20), inputs(1), gelu_v20);
  ops.add("SwiGLU", since(28), inputs(2), swiglu_v28);
  ops.add("GeGLU", since(29), inputs(2), geglu_v29);
  ops.add("Softplus", since(1), inputs(1), softplus_v1);
  ops.add("Softsign", since(1), inputs(1), same_as("softsign"));
  ops.add("Softmax", since(1), inputs(1), softmax_v1("softmax"));
  ops.add("Softmax", since(13), inputs(1), softmax_v13("softmax"));
  ops.add("LogSoftmax", since(1), inputs(1), softmax_v1("log_softmax"));
  ops.add("LogSoftmax", since(13), inputs(1), softmax_v13("log_softmax"));
  ops.add("Clip", since(6), inputs(1), clip_v6);
  ops.add("Clip", since(11), inputs(1, 3), clip_v11);
  ops.add("Dropout", since(1), inputs(1), dropout_v1);
  ops.add("Dropout", since(7), inputs(1), dropout_v7);
  ops.add("Dropout", since(10), inputs(1), dropout_v10);
  ops.add("Dropout", since(12), inputs(1, 3), dropout_v12);
  ops.add("PRelu", since(1), inputs(2), prelu_v1);
  ops.add("PRelu", since(7), inputs(2), prelu_v7);
  ops.add("Selu", since(6), inputs(1), selu_v6);
  ops.add("Celu", since(12), inputs(1), with_alpha("celu"));
  ops.add("Mish", since(18), inputs(1), same_as("mish"));
  ops.add("Swish", since(24), inputs(1), swish_v24);
  ops.add("ThresholdedRelu", since(1), inputs(1), with_alpha("thresholded_relu"));
  ops.add("Shrink", since(9), inputs(1), shrink_v9);
  ops.add("Hardmax", since(1), inputs(1), softmax_v1("hardmax"));
  ops.add("Hardmax", since(13), inputs(1), softmax_v13("hardmax"));
}

}  // namespace primfuse
