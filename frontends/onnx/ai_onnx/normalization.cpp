#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

DType stash_type(const OnnxNode& n) { return n.dtype("stash_type", DType::f32); }
double epsilon(const OnnxNode& n) { return n.real("epsilon", 1e-5F); }

/// The rules compute in f32 or wider already, so only a stash type of f64 asks for more.
Tensor stashed_input(const OnnxNode& n) {
  const Tensor x = require_real(n.input(0));
  return stash_type(n) == DType::f64 ? as_dtype(x, DType::f64) : x;
}

Tensors layer_normalization_v17(const OnnxNode& n) {
  const Tensor x = stashed_input(n);
  const int axis = resolve_axis(n.integer("axis", -1), x.rank());
  const Graph::Results results = call_all("layer_norm", x, n.input(1), n.optional_input(2), epsilon(n), axis);
  const Tensor y = as_dtype(*results[0], n.input(0).dtype());
  if (n.output_count() == 1) return {y};

  // The statistics keep the normalized axes, and the second is the reciprocal of the deviation.
  Shape kept = subshape(x.shape(), 0, axis);
  kept.resize(x.rank(), 1);
  const auto statistic = [&](Tensor value) { return as_dtype(as_shape(value, kept), stash_type(n)); };
  return {y, statistic(*results[1]), statistic(call("rsqrt", call("add", *results[2], epsilon(n))))};
}

/// The result has the dtype of the scale.
Tensor rms_normalization_v23(const OnnxNode& n) {
  const Tensor scale = n.input(1);
  Tensor x = stashed_input(n);
  if (x.dtype() != scale.dtype()) x = as_wide(x);
  return as_dtype(call("rms_norm", x, scale, epsilon(n), n.integer("axis", -1)), scale.dtype());
}

/// The result, and the next running mean and variance. A vector is a batch with one channel.
Tensors batch_normalized(const OnnxNode& n, bool trains, double momentum = 0.9) {
  const bool is_vector = n.input(0).rank() == 1;
  const Graph::Results results =
      call_all("batch_norm", is_vector ? call("unsqueeze", n.input(0), 1) : n.input(0), n.input(3),
               n.input(4), n.input(1), n.input(2), !trains, momentum, epsilon(n));
  const Tensor y = is_vector ? call("squeeze", *results[0], 1) : *results[0];
  return trains ? Tensors{y, *results[1], *results[2]} : Tensors{y};
}

[[noreturn]] void refuse_training() {
  fail("needs inference mode before opset 14, got training; export in eval mode");
}

/// Asking for the statistics is what selects training.
Tensor batch_normalization_v9(const OnnxNode& n) {
  n.ignore("momentum");
  for (int position = 1; position < n.output_count(); ++position) {
    if (n.wants_output(position)) refuse_training();
  }
  return batch_normalized(n, false)[0];
}

/// The parameters' shape already tells whether they are spatial.
Tensor batch_normalization_v7(const OnnxNode& n) {
  n.ignore("spatial");
  return batch_normalization_v9(n);
}

Tensor batch_normalization_v1(const OnnxNode& n) {
  if (!n.flag("is_test", false)) refuse_training();
  return batch_normalization_v7(n);
}

Tensors batch_normalization_v14(const OnnxNode& n) {
  const double momentum = n.real("momentum", 0.9F);
  return n.flag("training_mode", false) ? batch_normalized(n, true, momentum) : batch_normalized(n, false);
}

Tensor instance_normalization_v1(const OnnxNode& n) {
  if (n.input(0).rank() < 3)
    fail("needs an axis after the batch and the channels, got {}", n.input(0).type());
  return call("instance_norm", n.input(0), n.input(1), n.input(2), epsilon(n));
}

/// Before opset 21, the scale and the bias have an element for each group.
Tensor group_normalization_v18(const OnnxNode& n) {
  const int64_t groups = n.integer("num_groups");
  const Dim size = call("split_axis", n.input(0), 1, groups).dim(2);
  const Tensor scale = call("repeat_interleave", n.input(1), size, 0);
  return call("group_norm", n.input(0), scale, call("repeat_interleave", n.input(2), size, 0), epsilon(n),
              groups);
}

Tensor group_normalization_v21(const OnnxNode& n) {
  const Tensor y =
      call("group_norm", stashed_input(n), n.input(1), n.input(2), epsilon(n), n.integer("num_groups"));
  return as_dtype(y, n.input(0).dtype());
}

Tensor lp_normalization_v1(const OnnxNode& n) {
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) fail("the attribute p needs to be 1 or 2, got {}", p);
  const Tensor x = as_wide(n.input(0));
  const Tensor norm = call("p_norm", x, p, n.integer("axis", -1), arg("keepdim") = true);
  const Tensor unit = call("divide", x, norm);
  return as_dtype(call("where", call("equal", norm, 0), 0, unit), n.input(0).dtype());
}

/// The epsilon is added to the deviation, not to the variance.
Tensor mean_variance_normalization_v9(const OnnxNode& n) {
  const Tensor x = as_wide(n.input(0));
  const Ints axes = n.optional_integers("axes").value_or(Ints{0, 2, 3});
  const Tensor centered = call("subtract", x, call("mean", x, axes, true));
  const Tensor deviation = call("sqrt", call("mean", call("square", centered), axes, true));
  return as_dtype(call("divide", centered, call("add", deviation, n.real("epsilon", 1e-9))),
                  n.input(0).dtype());
}

}  // namespace

void add_normalization_importers(Importers& ops) {
  // ONNX Runtime writes it at any opset.
  ops.add("LayerNormalization", since(1), inputs(2, 3), layer_normalization_v17);
  ops.add("RMSNormalization", since(23), inputs(2), rms_normalization_v23);
  // ONNX Runtime's older name for it, which its quantized language models have in this domain.
  ops.add("SimplifiedLayerNormalization", since(1), inputs(2), rms_normalization_v23);
  ops.add("BatchNormalization", since(1), inputs(5), batch_normalization_v1);
  ops.add("BatchNormalization", since(7), inputs(5), batch_normalization_v7);
  ops.add("BatchNormalization", since(9), inputs(5), batch_normalization_v9);
  ops.add("BatchNormalization", since(14), inputs(5), batch_normalization_v14);
  ops.add("InstanceNormalization", since(1), inputs(3), instance_normalization_v1);
  ops.add("GroupNormalization", since(18), inputs(3), group_normalization_v18);
  ops.add("GroupNormalization", since(21), inputs(3), group_normalization_v21);
  ops.add("LpNormalization", since(1), inputs(1), lp_normalization_v1);
  ops.add("MeanVarianceNormalization", since(9), inputs(1), mean_variance_normalization_v9);
}

}  // namespace primfuse
