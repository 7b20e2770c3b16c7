#include "decomp/elementwise/activations.h"

#include <numbers>

#include "decomp/elementwise/elementwise.h"
#include "decomp/elementwise/nonlinearities.h"
#include "decomp/families.h"
#include "decomp/reductions/reductions.h"
#include "decomp/shapes/shapes.h"

namespace primfuse {
namespace {

Tensor exact_gelu(Tensor x) {
  const Tensor half = x * 0.5;
  return multiply_add(half, erf(x * (std::numbers::sqrt2 / 2)), half);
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

Tensor relu(Tensor x) { return maximum(x, 0); }

Tensor sigmoid(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) { return 1 / (1 + exp(-wide)); });
}

Tensor silu(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) { return wide / (1 + exp(-wide)); });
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
    Tensor smooth = maximum(scaled, 0) + tail;
    if (beta != 1) smooth = smooth / beta;
    return threshold ? where(greater_than(scaled, *threshold), wide, smooth) : smooth;
  });
}

Tensor softmax(Tensor x, int64_t axis) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor e = exp(below_max(wide, axis));
    // The sum is at least 1, so its reciprocal is in range.
    return e * (1 / sum(e, {axis}, keep_dims));
  });
}

Tensor log_softmax(Tensor x, int64_t axis) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor shifted = below_max(wide, axis);
    return shifted - log(sum(exp(shifted), {axis}, keep_dims));
  });
}

void add_activation_rules(Rules& rules) {
  rules.add("relu", relu, "x");
  rules.add("sigmoid", sigmoid, "x");
  rules.add("silu", silu, "x");
  rules.add("swish", silu, "x");
  rules.add("swiglu", swiglu, "x", "y", arg("alpha") = 1.0);
  rules.add("geglu", geglu, "x", "y", arg("approximate") = false);
  rules.add("gelu", gelu, "x", arg("approximate") = false);
  rules.add("softplus", softplus, "x", arg("beta") = 1.0, arg("threshold") = 20.0);
  rules.add("softmax", softmax, "x", arg("axis") = -1);
  rules.add("log_softmax", log_softmax, "x", arg("axis") = -1);
}

}  // namespace primfuse
