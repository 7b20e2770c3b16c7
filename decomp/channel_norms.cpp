#include "decomp/channel_norms.h"

#include "decomp/arithmetic.h"
#include "decomp/elementwise.h"
#include "decomp/rearrange.h"
#include "decomp/reductions.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

void require_channels(Tensor x) {
  if (require_real(x).rank() < 2) fail("needs a batch axis and a channel axis, got {}", x.type());
}

/// The axes after those of the batch and the channels.
Ints inner_axes(Tensor x) {
  Ints axes;
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

/// A parameter in the dtype that x is computed in, and with its rank.
Tensor per_channel(Tensor x, Tensor parameter, std::string_view role) {
  const auto message = [&] {
    return fmt::format("the {} needs an element for each channel of {}, got {}", role, x.type(),
                       parameter.type());
  };
  if (parameter.rank() < 1 || parameter.rank() >= x.rank()) fail("{}", message());
  Shape shape(x.rank(), 1);
  for (int axis = 1; axis <= parameter.rank(); ++axis) {
    x.graph().constraints().require(Constraint::Kind::equal, parameter.dim(axis - 1), x.dim(axis), message);
    shape[axis] = x.dim(axis);
  }
  return prim::reshape(cast(require_real(parameter), compute_type(x.dtype())), shape);
}

Tensor normalized(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon) {
  const Tensor factor = affine.scale * rsqrt(statistics.variance + epsilon);
  return in_f32(x, [&](Tensor wide) { return multiply_add(wide - statistics.mean, factor, affine.bias); });
}

ChannelAffine per_channel(Tensor x, const ChannelAffine& affine) {
  return {per_channel(x, affine.scale, "scale"), per_channel(x, affine.bias, "bias")};
}

}  // namespace

Moments moments(Tensor x, const Ints& axes) {
  const Tensor wide = widened(require_real(x));
  const Tensor average = mean(wide, axes, keep_dims);
  return {average, mean(square(wide - average), axes, keep_dims)};
}

Moments channel_moments(Tensor x) {
  require_channels(x);
  const auto [average, variance] = moments(x, concatenated(Ints{0}, inner_axes(x)));
  return {prim::reshape(average, {x.dim(1)}), prim::reshape(variance, {x.dim(1)})};
}

Tensor batch_norm(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon) {
  require_channels(x);
  const Moments spread{per_channel(x, statistics.mean, "mean"),
                       per_channel(x, statistics.variance, "variance")};
  return normalized(x, spread, per_channel(x, affine), epsilon);
}

Tensor group_norm(Tensor x, const Dim& groups, const ChannelAffine& affine, double epsilon) {
  require_channels(x);
  const Tensor grouped = split_axis(x, 1, groups);
  const auto [scale, bias] = per_channel(x, affine);
  const ChannelAffine by_group{split_axis(scale, 1, groups), split_axis(bias, 1, groups)};
  const Moments statistics = moments(grouped, inner_axes(grouped));
  return prim::reshape(normalized(grouped, statistics, by_group, epsilon), x.shape());
}

Tensor instance_norm(Tensor x, const ChannelAffine& affine, double epsilon) {
  if (x.rank() < 3) fail("needs an axis after the batch and the channels, got {}", x.type());
  const Moments statistics = moments(x, inner_axes(x));
  return normalized(x, statistics, per_channel(x, affine), epsilon);
}

}  // namespace primfuse
