#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

int channel_axis(Tensor x, Channels channels) {
  if (require_real(x).rank() < 2) fail("needs a batch axis and a channel axis, got {}", x.type());
  return channels == Channels::first ? 1 : x.rank() - 1;
}

/// The axes of x from `first` on, but for `kept`.
Ints other_axes(Tensor x, int first, int kept) {
  Ints axes = axis_run(first, x.rank() - first);
  std::erase(axes, kept);
  return axes;
}

/// A parameter in the dtype that x is computed in, and with its rank.
Tensor per_channel(Tensor x, int axis, Tensor parameter, std::string_view role) {
  const auto message = [&] {
    return fmt::format("the {} needs an element for each channel of {}, got {}", role, x.type(),
                       parameter.type());
  };
  if (parameter.rank() < 1 || axis + parameter.rank() > x.rank()) fail("{}", message());
  Shape shape(x.rank(), 1);
  for (int i = 0; i < parameter.rank(); ++i) {
    x.graph().constraints().require(Constraint::Kind::equal, parameter.dim(i), x.dim(axis + i), message);
    shape[axis + i] = x.dim(axis + i);
  }
  return prim::reshape(cast(require_real(parameter), compute_type(x.dtype())), shape);
}

ChannelAffine per_channel(Tensor x, int axis, ChannelAffine affine) {
  if (affine.scale) affine.scale = per_channel(x, axis, *affine.scale, "scale");
  if (affine.bias) affine.bias = per_channel(x, axis, *affine.bias, "bias");
  return affine;
}

Tensor inverse_deviation(Tensor variance, double epsilon) { return rsqrt(variance + epsilon); }

Tensor normalized(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon) {
  Tensor factor = inverse_deviation(statistics.variance, epsilon);
  if (affine.scale) factor = *affine.scale * factor;
  return in_f32(x, [&](Tensor wide) {
    const Tensor centered = wide - statistics.mean;
    return affine.bias ? multiply_add(centered, factor, *affine.bias) : centered * factor;
  });
}

Moments reshaped(const Moments& statistics, const Shape& shape) {
  return {prim::reshape(statistics.mean, shape), prim::reshape(statistics.variance, shape)};
}

Channels channels_of(const std::string& data_format) {
  return has_channels_last(data_format) ? Channels::last : Channels::first;
}

using Slot = std::optional<Tensor>;

/// The result, the two running moments, the batch's mean and 1 / deviation, and cuDNN's reserve space.
std::tuple<Tensor, Tensor, Tensor, Slot, Slot, Slot> batch_norm_rule(
    Tensor x, Tensor mean, Tensor variance, std::optional<Tensor> scale, std::optional<Tensor> bias,
    bool is_test, double momentum, double epsilon, const std::string& data_format, bool use_global_stats,
    bool trainable_statistics) {
  const Channels channels = channels_of(data_format);
  const Moments running{mean, variance};
  if (use_global_stats || (is_test && !trainable_statistics)) {
    return {batch_norm(x, running, {scale, bias}, epsilon, channels), mean, variance, {}, {}, {}};
  }
  const Moments latest = channel_moments(x, channels);
  const Tensor y = batch_norm(x, latest, {scale, bias}, epsilon, channels);
  const Moments next = running_moments(running, latest, momentum);
  return {y, next.mean, next.variance, latest.mean, inverse_deviation(latest.variance, epsilon), {}};
}

std::tuple<Tensor, Tensor, Tensor> group_norm_rule(Tensor x, std::optional<Tensor> scale,
                                                   std::optional<Tensor> bias, double epsilon, int64_t groups,
                                                   const std::string& data_format) {
  if (groups < 1) fail("groups must be given, and at least 1, got {}", groups);
  const auto [y, statistics] = group_norm(x, groups, {scale, bias}, epsilon, channels_of(data_format));
  const auto [average, variance] = reshaped(statistics, {x.dim(0), groups});
  return {y, average, variance};
}

/// The result, and as vectors the mean and 1 / deviation. Paddle also takes a matrix.
std::tuple<Tensor, Tensor, Tensor> instance_norm_rule(Tensor x, std::optional<Tensor> scale,
                                                      std::optional<Tensor> bias, double epsilon) {
  const auto [y, statistics] = instance_norm(x.rank() == 2 ? unsqueeze(x, {2}) : x, {scale, bias}, epsilon);
  return {prim::reshape(y, x.shape()), flatten(statistics.mean, 0, -1),
          flatten(inverse_deviation(statistics.variance, epsilon), 0, -1)};
}

}  // namespace

Moments moments(Tensor x, const Ints& axes) {
  const Tensor wide = widened(require_real(x));
  const Tensor average = mean(wide, axes, keep_dims);
  return {average, mean(square(wide - average), axes, keep_dims)};
}

Moments channel_moments(Tensor x, Channels channels) {
  const int axis = channel_axis(x, channels);
  return reshaped(moments(x, other_axes(x, 0, axis)), {x.dim(axis)});
}

Moments running_moments(const Moments& running, const Moments& latest, double momentum) {
  const auto updated = [&](Tensor old, Tensor now) {
    return in_f32(require_shape_of(require_real(old), now, "a running statistic"), [&](Tensor wide) {
      return multiply_add(wide, momentum, cast(now, wide.dtype()) * (1 - momentum));
    });
  };
  return {updated(running.mean, latest.mean), updated(running.variance, latest.variance)};
}

Tensor batch_norm(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon,
                  Channels channels) {
  const int axis = channel_axis(x, channels);
  const Moments spread{per_channel(x, axis, statistics.mean, "mean"),
                       per_channel(x, axis, statistics.variance, "variance")};
  return normalized(x, spread, per_channel(x, axis, affine), epsilon);
}

Normalized group_norm(Tensor x, const Dim& groups, const ChannelAffine& affine, double epsilon,
                      Channels channels) {
  const int axis = channel_axis(x, channels);
  const Tensor grouped = split_axis(x, axis, groups);
  ChannelAffine by_group = per_channel(x, axis, affine);
  if (by_group.scale) by_group.scale = split_axis(*by_group.scale, axis, groups);
  if (by_group.bias) by_group.bias = split_axis(*by_group.bias, axis, groups);
  const Moments statistics = moments(grouped, other_axes(grouped, 1, axis));
  return {prim::reshape(normalized(grouped, statistics, by_group, epsilon), x.shape()), statistics};
}

Normalized instance_norm(Tensor x, const ChannelAffine& affine, double epsilon) {
  if (x.rank() < 3) fail("needs an axis after the batch and the channels, got {}", x.type());
  const Moments statistics = moments(x, other_axes(x, 1, 1));
  return {normalized(x, statistics, per_channel(x, 1, affine), epsilon), statistics};
}

void add_channel_norm_rules(Rules& rules) {
  rules.add("batch_norm", batch_norm_rule, "x", "mean", "variance", "scale", "bias", arg("is_test") = true,
            arg("momentum") = 0.9, arg("epsilon") = 1e-5, arg("data_format") = "NCHW",
            arg("use_global_stats") = false, arg("trainable_statistics") = false);
  rules.add("group_norm", group_norm_rule, "x", "scale", "bias", arg("epsilon") = 1e-5, arg("groups") = -1,
            arg("data_format") = "NCHW");
  rules.add("instance_norm", instance_norm_rule, "x", "scale", "bias", arg("epsilon") = 1e-5);
}

}  // namespace primfuse
