#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients.h"
#include "decomp/layers.h"
#include "decomp/reductions.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// A scale or bias, with the dtype and shape of x.
Tensor spread_over(Tensor x, int first_axis, Tensor weight, std::string_view role) {
  weight = cast(require_real(weight), x.dtype());
  if (weight.rank() == 1 && weight.dim(0) != 1 && weight.dim(0) != x.dim(-1)) {
    const Shape normalized = subshape(x.shape(), first_axis, x.rank());
    x.graph().constraints().require_equal(weight.dim(0), element_count(normalized),
                                          "the {} must have an element for each of {}", role, normalized);
    weight = prim::reshape(weight, normalized);
  }
  return broadcast_to(weight, x.shape());
}

/// A norm makes this before its statistics. The gradients of the two then come after that of x, whose kernel
/// can store the statistics for them.
class ScaleAndShift {
 public:
  ScaleAndShift(Tensor x, int first_axis, std::optional<Tensor> scale, std::optional<Tensor> bias) {
    if (scale) scale_ = spread_over(x, first_axis, *scale, "scale");
    if (bias) bias_ = spread_over(x, first_axis, *bias, "bias");
  }

  Tensor operator()(Tensor x) const {
    if (scale_ && bias_) return multiply_add(x, *scale_, *bias_);
    return scale_ ? x * *scale_ : bias_ ? x + *bias_ : x;
  }

 private:
  std::optional<Tensor> scale_, bias_;
};

/// centered * factor, where the factor is 1 / deviation. `centered` is x less its mean, or x itself.
Tensor standardized(Tensor x, Tensor centered, Tensor factor, const Ints& axes) {
  const bool is_centered = !x.same_as(centered);
  return with_derivative(centered * factor, {x, factor}, [=](const Backward& at) {
    const Tensor along = mean(at.g * at.y, axes, keep_dims);
    const Tensor g = is_centered ? at.g - mean(at.g, axes, keep_dims) : at.g;
    return Cotangents{multiply_add(at.y, -along, g) * at.x[1], std::nullopt};
  });
}

/// A `normalized_shape` counts the last axes, in place of `begin_norm_axis`.
Tensor rms_norm_rule(Tensor x, std::optional<Tensor> scale, double epsilon, int64_t begin_norm_axis,
                     const Ints& normalized_shape) {
  for (int back = 1; back <= std::ssize(normalized_shape); ++back) {
    x.graph().constraints().require_equal(x.dim(-back), normalized_shape.end()[-back],
                                          "{} does not end in the normalized_shape [{}]", x.type(),
                                          joined(normalized_shape));
  }
  return rms_norm(x, scale, epsilon,
                  normalized_shape.empty() ? begin_norm_axis : -std::ssize(normalized_shape));
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor> layer_norm(Tensor x, std::optional<Tensor> scale,
                                              std::optional<Tensor> bias, double epsilon,
                                              int64_t begin_norm_axis) {
  const int first = resolve_axis(begin_norm_axis, x.rank());
  const Ints axes = axis_run(first, x.rank() - first);
  const Tensor wide = widened(require_real(x));
  const ScaleAndShift scale_and_shift(wide, first, scale, bias);
  const Tensor average = mean(wide, axes, keep_dims);
  // A second pass, since mean(x^2) - mean(x)^2 cancels when the mean is large.
  const Tensor centered = wide - average;
  const Tensor variance = mean(square(centered), axes, keep_dims);
  const Tensor y = scale_and_shift(standardized(wide, centered, rsqrt(variance + epsilon), axes));
  const Shape rows = subshape(x.shape(), 0, first);
  return {cast(y, x.dtype()), prim::reshape(average, rows), prim::reshape(variance, rows)};
}

Tensor rms_norm(Tensor x, std::optional<Tensor> scale, double epsilon, int64_t begin_norm_axis) {
  const int first = resolve_axis(begin_norm_axis, x.rank());
  return in_f32(require_real(x), [&](Tensor wide) {
    const Ints axes = axis_run(first, x.rank() - first);
    const ScaleAndShift scale_and_shift(wide, first, scale, std::nullopt);
    const Tensor mean_square = mean(square(wide), axes, keep_dims);
    return scale_and_shift(standardized(wide, wide, rsqrt(mean_square + epsilon), axes));
  });
}

void add_normalization_rules(Rules& rules) {
  rules.add("layer_norm", layer_norm, "x", "scale", "bias", arg("epsilon") = 1e-5,
            arg("begin_norm_axis") = 1);
  rules.add("rms_norm", rms_norm_rule, "x", "scale", arg("epsilon") = 1e-5, arg("begin_norm_axis") = -1,
            arg("normalized_shape") = Ints{});
}

}  // namespace primfuse
