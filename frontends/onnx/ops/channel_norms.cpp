#include "decomp/layers/channel_norms.h"

#include "decomp/elementwise/arithmetic.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/reductions/reductions.h"
#include "decomp/reductions/vector_norms.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/shapes/shapes.h"
#include "frontends/onnx/importers.h"

namespace primfuse {
namespace {

double channel_epsilon(const OnnxNode& n) { return n.real("epsilon", 1e-5F); }
ChannelAffine affine(const OnnxNode& n) { return {n.input(1), n.input(2)}; }

/// A vector is a batch with one channel.
Tensor batch_input(const OnnxNode& n) {
  return n.input(0).rank() == 1 ? unsqueeze(n.input(0), {1}) : n.input(0);
}

Tensor normalized_with(const OnnxNode& n, const Moments& statistics) {
  const Tensor y = batch_norm(batch_input(n), statistics, affine(n), channel_epsilon(n));
  return n.input(0).rank() == 1 ? squeeze(y, {1}) : y;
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
  return normalized_with(n, {n.input(3), n.input(4)});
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
  if (!n.flag("training_mode", false)) return {normalized_with(n, {n.input(3), n.input(4)})};
  const Moments current = channel_moments(batch_input(n));
  const Moments running = running_moments({n.input(3), n.input(4)}, current, momentum);
  return {normalized_with(n, current), running.mean, running.variance};
}

Tensor instance_normalization_v1(const OnnxNode& n) {
  return instance_norm(n.input(0), affine(n), channel_epsilon(n)).y;
}

/// Before opset 21, the scale and the bias have an element for each group.
Tensor group_normalization_v18(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const int64_t groups = n.integer("num_groups");
  const Dim size = split_axis(x, 1, groups).dim(2);
  const ChannelAffine by_channel{repeat_each(n.input(1), size, 0), repeat_each(n.input(2), size, 0)};
  return group_norm(x, groups, by_channel, channel_epsilon(n)).y;
}

Tensor group_normalization_v21(const OnnxNode& n) {
  const Tensor x = require_real(n.input(0));
  const Tensor stashed = n.dtype("stash_type", DType::f32) == DType::f64 ? cast(x, DType::f64) : x;
  return cast(group_norm(stashed, n.integer("num_groups"), affine(n), channel_epsilon(n)).y, x.dtype());
}

Tensor lp_normalization_v1(const OnnxNode& n) {
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) fail("the attribute p needs to be 1 or 2, got {}", p);
  const Ints axes{n.integer("axis", -1)};
  return in_f32(require_real(n.input(0)), [&](Tensor x) {
    const Tensor norm = p_norm(x, p, axes, keep_dims);
    const Tensor unit = x / norm;
    return where(equal(norm, 0), 0, unit);
  });
}

/// The epsilon is added to the deviation, not to the variance.
Tensor mean_variance_normalization_v9(const OnnxNode& n) {
  return in_f32(n.input(0), [&](Tensor x) {
    const Moments statistics = moments(x, n.optional_integers("axes").value_or(Ints{0, 2, 3}));
    const Tensor deviation = sqrt(statistics.variance) + n.real("epsilon", 1e-9);
    return (x - statistics.mean) / deviation;
  });
}

}  // namespace

void add_channel_norm_importers(Importers& ops) {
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
