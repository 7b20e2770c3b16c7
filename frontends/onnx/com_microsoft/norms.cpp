// Norms, fused with the sums before them or the gates after them.

#include "frontends/onnx/com_microsoft/norms.h"

#include "decomp/operands.h"
#include "frontends/onnx/com_microsoft/families.h"

namespace primfuse {
namespace {

double fused_epsilon(const OnnxNode& n) { return n.real("epsilon", 1e-12F); }

/// The outputs are the result, two statistics for training, and the sum.
Import skip_norm(bool is_centered) {
  return [=](const OnnxNode& n) {
    const int bias = is_centered ? 4 : 3;
    Tensor sum = call("add", as_wide(n.input(0)), call("expand", as_wide(n.input(1)), n.input(0).shape()));
    if (n.has_input(bias)) sum = call("add", sum, as_wide(n.input(bias)));
    const Tensor y = is_centered
                         ? call("layer_norm", sum, n.input(2), n.optional_input(3), fused_epsilon(n), -1)
                         : call("rms_norm", sum, n.input(2), fused_epsilon(n));
    const Tensor mean = call("mean", is_centered ? sum : call("zeros_like", sum), -1, true);
    const Tensor variance = call("mean", call("square", call("subtract", sum, mean)), -1, true);
    const DType dtype = n.input(0).dtype();
    return Tensors{as_dtype(y, dtype), mean, call("rsqrt", call("add", variance, fused_epsilon(n))),
                   as_dtype(sum, dtype)};
  };
}

/// Each run of as many elements as the scale has is normalized by itself.
Tensor gated_rms_norm(const OnnxNode& n) {
  const Tensor x = as_wide(n.input(0)), scale = require_rank(n.input(1), 1, "the scale");
  const Tensor groups = call("split_axis", x, -1, floor_div(x.dim(-1), scale.dim(0)));
  const Tensor y = as_shape(call("rms_norm", groups, scale, n.real("epsilon", 1e-5F)), x.shape());
  const bool is_sigmoid = n.choice("activation", {"silu", "swish", "sigmoid"}, "silu") == "sigmoid";
  return as_dtype(call("multiply", y, call(is_sigmoid ? "sigmoid" : "silu", as_wide(n.input(2)))),
                  n.input(0).dtype());
}

}  // namespace

Tensors embed_layer_normalization(const OnnxNode& n) {
  n.ignore("mask_index_type");
  const auto looked_up = [&](int table, Tensor ids) {
    return as_wide(call("gather", require_rank(n.input(table), 2, "a table"), ids, 0));
  };
  const Tensor words = require_rank(n.input(0), 2, "the ids");
  Tensor sum = looked_up(2, words);
  sum = call("add", sum,
             looked_up(3, n.has_input(8) ? n.input(8) : call_in(n.graph(), "arange", 0, words.dim(1))));
  if (n.has_input(1))
    sum = call("add", sum, looked_up(4, require_shape_of(n.input(1), words, "the segments")));
  const Tensor y = call("layer_norm", sum, n.input(5), n.input(6), fused_epsilon(n), 2);
  const Tensor mask =
      n.has_input(7) ? require_shape_of(n.input(7), words, "the mask") : call("zeros_like", words);
  const Tensor count = call("sum", as_dtype(call("equal", mask, 1), DType::i32), arg("axis") = 1);
  return {as_dtype(y, n.input(2).dtype()), as_dtype(count, DType::i32), as_dtype(sum, n.input(2).dtype())};
}

void add_fused_norm_importers(Importers& ops) {
  ops.add("EmbedLayerNormalization", since(1), inputs(7, 9), embed_layer_normalization);
  ops.add("SkipLayerNormalization", since(1), inputs(3, 5), skip_norm(true));
  ops.add("SkipSimplifiedLayerNormalization", since(1), inputs(3, 4), skip_norm(false));
  ops.add("GatedRMSNorm", since(1), inputs(3), gated_rms_norm);
}

}  // namespace primfuse
