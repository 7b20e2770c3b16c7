#include <numbers>

#include "decomp/activations.h"
#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"

namespace primfuse {
namespace {

Tensor exact_gelu(Tensor x) {
  const Tensor half = x * 0.5;
  const Tensor error = erf(x * (std::numbers::sqrt2 / 2));
  return with_derivative(multiply_add(half, error, half), {x, error}, [](const Backward& at) {
    const Tensor density = exp(square(at.x[0]) * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return Cotangents{at.g * multiply_add(at.x[0], density, multiply_add(at.x[1], 0.5, 0.5)), std::nullopt};
  });
}

/// With u = sqrt(2 / pi) (x + 0.044715 x^3), the factor (1 + tanh u) / 2 is 1 / (1 + exp(-2 u)), which is
/// cheaper and does not cancel for negative x.
Tensor tanh_gelu(Tensor x) {
  constexpr double factor = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (1 + exp(x * multiply_add(x * x, factor * 0.044715, factor)));
}

template <typename Activation>
Tensor gated(Tensor x, const std::optional<Tensor>& y, Activation activation) {
  const Tensors parts = y ? broadcast_together({x, *y}) : split_with_num(x, 2, -1);
  return in_f32(parts[0], [&](Tensor wide) {
    const Tensor gate = activation(wide);
    return gate * widened(parts[1]);
  });
}

/// Shifting by the maximum cancels in a softmax, and keeps exp finite.
Tensor below_max(Tensor x, int64_t axis) { return x - max(x, {axis}, keep_dims); }

}  // namespace

Tensor relu(Tensor x) { return with_ties_for(1, maximum(x, 0)); }

Tensor sigmoid(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) {
    return with_derivative(1 / (1 + exp(-wide)), wide,
                           [](const Backward& at) { return at.g * (at.y * (1 - at.y)); });
  });
}

Tensor silu(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) {
    return with_derivative(wide / (1 + exp(-wide)), wide, [](const Backward& at) {
      const Tensor gate = sigmoid(at.x[0]);
      return at.g * multiply_add(at.y, 1 - gate, gate);
    });
  });
}

Tensor swiglu(Tensor x, std::optional<Tensor> y, double alpha) {
  return gated(x, y, [&](Tensor gate) { return alpha == 1 ? silu(gate) : swish(gate, alpha); });
}

Tensor geglu(Tensor x, std::optional<Tensor> y, bool approximate) {
  return gated(x, y, [&](Tensor gate) { return gelu(gate, approximate); });
}

Tensor gelu(Tensor x, bool approximate) {
  return in_f32(require_real(x), approximate ? tanh_gelu : exact_gelu);
}

Tensor softplus(Tensor x, double beta, std::optional<double> threshold) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor scaled = beta == 1 ? wide : wide * beta;
    const Tensor tail = log1p(exp(-abs(scaled)));
    Tensor smooth = with_derivative(maximum(scaled, 0) + tail, scaled,
                                    [](const Backward& at) { return at.g * sigmoid(at.x[0]); });
    if (beta != 1) smooth = smooth / beta;
    return threshold ? where(greater_than(scaled, *threshold), wide, smooth) : smooth;
  });
}

Tensor softmax(Tensor x, int64_t axis) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor e = exp(below_max(wide, axis));
    // The sum is at least 1, so its reciprocal is in range.
    return with_derivative(e * (1 / sum(e, {axis}, keep_dims)), wide, [axis](const Backward& at) {
      return at.y * (at.g - sum(at.g * at.y, {axis}, keep_dims));
    });
  });
}

Tensor log_softmax(Tensor x, int64_t axis) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor shifted = below_max(wide, axis);
    return with_derivative(shifted - log(sum(exp(shifted), {axis}, keep_dims)), wide,
                           [axis](const Backward& at) {
                             const Tensor total = sum(at.g, {axis}, keep_dims);
                             return at.g - exp(at.y) * total;
                           });
  });
}

Tensor relu6(Tensor x) { return open_clip(x, 0, 6); }

Tensor leaky_relu(Tensor x, double negative_slope) {
  return in_f32(require_real(x),
                [&](Tensor wide) { return where(less_than(wide, 0), wide * negative_slope, wide); });
}

Tensor elu(Tensor x, double alpha) {
  return in_f32(require_real(x), [&](Tensor wide) {
    return with_derivative(where(less_than(wide, 0), alpha * expm1(wide), wide), wide,
                           [alpha](const Backward& at) {
                             const Tensor curve = exp(minimum(at.x[0], 0)) * alpha;
                             return at.g * where(at.x[0] > 0, 1, curve);
                           });
  });
}

Tensor hardsigmoid(Tensor x, double slope, double offset) {
  return in_f32(require_real(x),
                [&](Tensor wide) { return open_clip(multiply_add(wide, slope, offset), 0, 1); });
}

Tensor hardswish(Tensor x) {
  // Adding first is exact near -3, where the result goes through zero.
  return in_f32(require_real(x), [](Tensor wide) { return wide * open_clip((wide + 3) * (1.0 / 6), 0, 1); });
}

Tensor softsign(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) { return wide / (1 + abs(wide)); });
}

Tensor prelu(Tensor x, Tensor slope, const std::string& data_format, const std::string& mode) {
  require_choice("mode", mode, {"all", "channel", "element"});
  if (mode == "all") slope = reshape(slope, {});
  if (mode == "channel")
    slope = along_axis(flatten(slope, 0, -1), has_channels_last(data_format) ? -1 : 1, x.rank());
  const Tensor scaled = x * broadcast_to(slope, x.shape());
  return with_derivative(where(less_than(x, 0), scaled, x), {x, scaled}, [](const Backward& at) {
    const Tensor is_positive = at.x[0] > 0;
    return Cotangents{where(is_positive, at.g, 0), where(is_positive, 0, at.g)};
  });
}

Tensor selu(Tensor x, double scale, double alpha) {
  return in_f32(x, [&](Tensor wide) { return elu(wide, alpha) * scale; });
}

Tensor celu(Tensor x, double alpha) {
  if (alpha == 0) fail("alpha cannot be 0");
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor curve = alpha * expm1(wide / alpha);
    return where(less_than(wide, 0), curve, wide);
  });
}

Tensor mish(Tensor x, double threshold) {
  // From here on, tanh is 1 even in f64, so a higher threshold changes nothing.
  constexpr double saturated = 20;
  const auto cutoff = threshold < saturated ? std::optional(threshold) : std::nullopt;
  return in_f32(x, [&](Tensor wide) { return wide * tanh(softplus(wide, 1, cutoff)); });
}

Tensor swish(Tensor x, std::optional<double> alpha) {
  if (!alpha) return silu(x);
  return in_f32(require_real(x), [&](Tensor wide) { return wide / (1 + exp(wide * -*alpha)); });
}

Tensor thresholded_relu(Tensor x, double threshold, double value) {
  return where(greater_than(widened(require_real(x)), threshold), x, value);
}

Tensor shrink(Tensor x, double threshold, double bias) {
  const Tensor wide = is_real(x.dtype()) ? widened(x) : cast(x, DType::f64);
  const Tensor lowered = wide - bias;
  const Tensor raised = wide + bias;
  const Tensor unless_below = where(greater_than(wide, threshold), lowered, 0);
  return cast(where(less_than(wide, -threshold), raised, unless_below), x.dtype());
}

Tensor hardshrink(Tensor x, double threshold) { return where(less_equal(abs(x), threshold), 0, x); }
Tensor softshrink(Tensor x, double threshold) { return x - clip(x, -threshold, threshold); }
Tensor logsigmoid(Tensor x) { return -softplus(-x); }

Tensor tanh_shrink(Tensor x) {
  return in_f32(x, [](Tensor wide) { return wide - tanh(wide); });
}

Tensor stanh(Tensor x, double inner, double outer) {
  return in_f32(x, [&](Tensor wide) { return outer * tanh(inner * wide); });
}

Tensor logit(Tensor x, double epsilon) {
  return in_f32(x, [&](Tensor wide) {
    const Tensor p = epsilon == 0 ? wide : clip(wide, epsilon, 1 - epsilon);
    return log(p / (1 - p));
  });
}

Tensor maxout(Tensor x, int64_t group_size, int64_t axis) {
  if (group_size < 1) fail("groups must be positive, got {}", group_size);
  const int channels = resolve_axis(axis, x.rank());
  return max_with_ties(Ties::first, split_axis(x, channels, floor_div(x.dim(channels), group_size)),
                       {channels + 1});
}

void add_activation_rules(Rules& rules) {
  rules.add("relu", relu, "x");
  rules.add("sigmoid", sigmoid, "x");
  rules.add("silu", silu, "x");
  rules.add("swish", swish, "x", "alpha");
  rules.add("swiglu", swiglu, "x", "y", arg("alpha") = 1.0);
  rules.add("geglu", geglu, "x", "y", arg("approximate") = false);
  rules.add("gelu", gelu, "x", arg("approximate") = false);
  rules.add("softplus", softplus, "x", arg("beta") = 1.0, arg("threshold") = 20.0);
  rules.add("softmax", softmax, "x", arg("axis") = -1);
  rules.add("log_softmax", log_softmax, "x", arg("axis") = -1);
  rules.add("relu6", relu6, "x");
  rules.add("leaky_relu", leaky_relu, "x", arg("negative_slope") = 0.02);
  rules.add("elu", elu, "x", arg("alpha") = 1.0);
  rules.add("hardsigmoid", hardsigmoid, "x", arg("slope") = 0.2, arg("offset") = 0.5);
  rules.add("hardswish", hardswish, "x");
  rules.add("softsign", softsign, "x");
  rules.add("prelu", prelu, "x", "alpha", arg("data_format") = "NCHW", arg("mode") = "all");
  rules.add("selu", selu, "x", arg("scale") = 1.0507009873554805, arg("alpha") = 1.6732632423543772);
  rules.add("celu", celu, "x", arg("alpha") = 1.0);
  rules.add("mish", mish, "x", arg("lambda") = 20.0);
  rules.add("thresholded_relu", thresholded_relu, "x", arg("threshold") = 1.0, arg("value") = 0.0);
  rules.add("shrink", shrink, "x", arg("threshold") = 0.5, arg("bias") = 0.0);
  rules.add("hardshrink", hardshrink, "x", arg("threshold") = 0.5);
  rules.add("softshrink", softshrink, "x", arg("threshold") = 0.5);
  rules.add("logsigmoid", logsigmoid, "x");
  rules.add("tanh_shrink", tanh_shrink, "x");
  rules.add("stanh", stanh, "x", arg("scale_a") = 0.67, arg("scale_b") = 1.7159);
  rules.add("logit", logit, "x", arg("eps") = 1e-6);
  rules.add("maxout", maxout, "x", "groups", arg("axis") = 1);
}

}  // namespace primfuse
