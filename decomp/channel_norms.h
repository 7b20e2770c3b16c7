#pragma once

#include "ir/graph.h"

// Normalization of [batch, channels, ...] tensors. Parameters have any real dtype.

namespace primfuse {

struct Moments {
  Tensor mean, variance;
};

/// A factor and an addend for each channel.
struct ChannelAffine {
  Tensor scale, bias;
};

/// Of the population, in f32 or wider. The axes stay, with extent 1.
Moments moments(Tensor x, const Ints& axes);
/// The moments of each channel, as vectors.
Moments channel_moments(Tensor x);

/// The parameters have the shape of the channel axis, or of that and some axes after it.
Tensor batch_norm(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon);
/// Normalizes each of `groups` runs of channels, in each sample.
Tensor group_norm(Tensor x, const Dim& groups, const ChannelAffine& affine, double epsilon);
/// Normalizes each channel of each sample.
Tensor instance_norm(Tensor x, const ChannelAffine& affine, double epsilon);

}  // namespace primfuse
