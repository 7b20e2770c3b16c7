#include "decomp/elementwise/nonlinearities.h"
#include "decomp/ops.h"
#include "decomp/shapes/rearrange.h"
#include "frontends/paddle/ops.h"

namespace primfuse::paddle {
namespace {

Tensor prelu_op(Tensor x, Tensor alpha, const std::string& data_format, const std::string& mode) {
  require_choice("mode", mode, {"all", "channel", "element"});
  if (mode == "element") return prelu(x, alpha);
  if (mode == "all") return prelu(x, reshape(alpha, {}));
  return prelu(x, along_axis(flatten(alpha, 0, -1),
                             data_format.ends_with('C') && data_format != "NC" ? -1 : 1, x.rank()));
}

Tensor thresholded_relu_op(Tensor x, double threshold, double value) {
  return where(greater_than(x, threshold), x, value);
}

Tensor hardtanh(Tensor x, double low, double high) { return clip(x, low, high); }
Tensor hardshrink(Tensor x, double threshold) { return where(less_equal(abs(x), threshold), 0, x); }
Tensor softshrink(Tensor x, double threshold) { return x - clip(x, -threshold, threshold); }
Tensor logsigmoid(Tensor x) { return -softplus(-x); }

Tensor tanh_shrink(Tensor x) {
  return in_f32(x, [](Tensor wide) { return wide - tanh(wide); });
}

Tensor stanh(Tensor x, double inner, double outer) {
  return in_f32(x, [&](Tensor wide) { return outer * tanh(inner * wide); });
}

Tensor rms_norm_op(Tensor x, std::optional<Tensor> scale, const Ints& normalized_shape, double epsilon) {
  return call("rms_norm", x, scale ? flatten(*scale, 0, -1) : scale, epsilon, -std::ssize(normalized_shape));
}

/// An `epsilon` of 0 leaves x as it is.
Tensor logit(Tensor x, double epsilon) {
  return in_f32(x, [&](Tensor wide) {
    const Tensor p = epsilon == 0 ? wide : clip(wide, epsilon, 1 - epsilon);
    return log(p / (1 - p));
  });
}

Tensor maxout(Tensor x, int64_t group_size, int64_t axis) {
  if (group_size < 1) fail("groups must be positive, got {}", group_size);
  const int channels = resolve_axis(axis, x.rank());
  return max(split_axis(x, channels, floor_div(x.dim(channels), group_size)), {channels + 1});
}

}  // namespace

void add_activation_ops(Rules& ops) {
  ops.add("celu", celu, "x", "alpha");
  ops.add("hardshrink", hardshrink, "x", "threshold");
  ops.add("hardtanh", hardtanh, "x", "t_min", "t_max");
  ops.add("logsigmoid", logsigmoid, "x");
  ops.add("logit", logit, "x", "eps");
  ops.add("maxout", maxout, "x", "groups", "axis");
  ops.add("mish", mish, "x");
  ops.add("prelu", prelu_op, "x", "alpha", "data_format", "mode");
  ops.add("rms_norm", rms_norm_op, "x", "scale", "normalized_shape", "epsilon");
  ops.add("selu", selu, "x", "scale", "alpha");
  ops.add("softshrink", softshrink, "x", "threshold");
  ops.add("stanh", stanh, "x", "scale_a", "scale_b");
  ops.add("tanh_shrink", tanh_shrink, "x");
  ops.add("thresholded_relu", thresholded_relu_op, "x", "threshold", arg("value") = 0);
}

}  // namespace primfuse::paddle
