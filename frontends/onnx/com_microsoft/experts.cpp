// Mixtures of experts: each token goes through the few small networks that its router scores best.

#include "decomp/operands.h"
#include "frontends/onnx/com_microsoft/block_weights.h"
#include "frontends/onnx/com_microsoft/families.h"

namespace primfuse {
namespace {

/// Weights [experts, outputs, inputs].
struct ExpertLayer {
  Tensor weights;
  std::optional<Tensor> bias;

  /// From x [tokens, inputs] to [tokens, chosen, outputs].
  Tensor apply(Tensor x, Tensor chosen) const {
    return call("grouped_matmul", x, as_dtype(weights, x.dtype()), chosen,
                bias ? std::optional(as_wide(*bias)) : bias, true);
  }
};

Tensor swiglu_of_experts(const OnnxNode& n, Tensor gate, Tensor up) {
  const std::optional<double> limit = n.optional_real("swiglu_limit");
  const bool clamps_last = n.flag("swiglu_limit_after_activation", false);
  const auto capped = [&](Tensor x, bool now) { return limit && now ? call("minimum", x, *limit) : x; };
  const Tensor active =
      capped(call("swish", capped(gate, !clamps_last), n.real("activation_alpha", 1)), clamps_last);
  return call("multiply", active,
              call("add", limit ? call("clip", up, -*limit, *limit) : up, n.real("activation_beta", 0)));
}

Tensor expert_activation(const OnnxNode& n, Tensor x, const std::optional<Tensor>& up) {
  const std::string kind =
      n.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"}, "relu");
  const int64_t fusion = n.integer("swiglu_fusion", 0);
  if (kind == "swiglu" && up) return swiglu_of_experts(n, x, *up);
  if (kind == "swiglu") {
    const Graph::Results parts =
        fusion == 2 ? call_all("split_with_num", x, 2, -1)
                    : call_all("unbind", call("split_axis", x, -1, floor_div(x.dim(-1), 2)), -1);
    return swiglu_of_experts(n, *parts.at(0), *parts.at(1));
  }
  for (const char* name :
       {"activation_alpha", "activation_beta", "swiglu_limit", "swiglu_limit_after_activation"})
    n.ignore(name);
  const Tensor y = kind == "identity" ? x : kind == "gelu" ? call("gelu", x, true) : call(kind, x);
  return up ? call("multiply", y, *up) : y;
}

/// `shares` weighs the chosen experts, and is by default the softmax of the router's scores.
Tensor mixed(const OnnxNode& n, const ExpertLayer& first, const ExpertLayer& second,
             const std::optional<ExpertLayer>& up, Tensor shares, bool normalizes) {
  if (n.flag("use_sparse_mixer", false)) fail("takes no sparse mixer; build the model for a CPU");
  const Tensor x = as_wide(call("flatten", n.input(0), 0, -2));
  const Tensor chosen =
      *call_all("topk", require_shape(n.input(1), {x.dim(0), first.weights.dim(0)}, "the router's scores"),
                n.integer("k", 1))[1];
  shares = call("take_along_axis", shares, chosen, 1);
  if (normalizes) shares = call("divide", shares, call("sum", shares, 1, std::nullopt, true));
  const Tensor inner = first.apply(x, chosen);
  const Tensor active = expert_activation(n, inner, up ? std::optional(up->apply(x, chosen)) : std::nullopt);
  const Tensor each =
      second.apply(call("flatten", active, 0, 1), as_shape(chosen, {element_count(chosen.shape()), 1}));
  const Tensor weighed = call("multiply", as_shape(each, concatenated(chosen.shape(), {x.dim(1)})),
                              call("unsqueeze", shares, 2));
  return as_dtype(as_shape(call("sum", weighed, arg("axis") = 1), n.input(0).shape()), n.input(0).dtype());
}

Tensor mixture_of_experts(const OnnxNode& n) {
  const auto layer = [&](int position) {
    return ExpertLayer{n.input(position), n.optional_input(position + 1)};
  };
  return mixed(n, layer(2), layer(4), n.has_input(6) ? std::optional(layer(6)) : std::nullopt,
               call("softmax", as_wide(n.input(1))), n.flag("normalize_routing_weights", false));
}

Tensor quantized_mixture_of_experts(const OnnxNode& n) {
  n.choice("quant_type", {"int"}, "int");
  if (n.integer("weights_prepacked", 0) == 1)
    fail("has weights in a layout for CUDA; build the model for a CPU");
  n.ignore("block_size");  // The scales' shape tells.
  n.ignore("accuracy_level");
  const auto layer = [&](int number) -> std::optional<ExpertLayer> {
    const int position = 3 * number - 1;
    const int64_t bits =
        n.integer(fmt::format("fc{}_expert_weight_bits", number), n.integer("expert_weight_bits", 4));
    if (number == 3 && !n.has_input(position)) return std::nullopt;
    return ExpertLayer{
        dequantized_rows(n.input(position), bits, n.input(position + 1), n.optional_input(10 + number)),
        n.optional_input(position + 2)};
  };
  const ExpertLayer first = *layer(1), second = *layer(2);
  const std::optional<ExpertLayer> up = layer(3);
  const bool normalizes = n.flag("normalize_routing_weights", false);
  if (n.has_input(14)) return mixed(n, first, second, up, as_wide(n.input(14)), normalizes);
  return mixed(n, first, second, up, call("softmax", as_wide(n.input(1))), true);
}

}  // namespace

void add_expert_importers(Importers& ops) {
  ops.add("MoE", since(1), inputs(5, 8), mixture_of_experts);
  ops.add("QMoE", since(1), inputs(7, 21), quantized_mixture_of_experts);
}

}  // namespace primfuse
