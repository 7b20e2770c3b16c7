#pragma once

#include <optional>

#include "ir/graph.h"

// Normalization of tensors with a batch axis, which is the first, and a channel axis. Parameters have any
// real dtype, and statistics are computed in f32 or wider.

namespace primfuse {

enum class Channels {
  first,  ///< [batch, channels, ...]
  last,   ///< [batch, ..., channels]
};

struct Moments {
  Tensor mean, variance;
};

/// A factor and an addend for each channel.
struct ChannelAffine {
  std::optional<Tensor> scale, bias;
};

struct Normalized {
  Tensor y;
  Moments statistics;  ///< For each sample and group, with extent 1 along the other axes.
};

/// Of the population. The axes stay, with extent 1.
Moments moments(Tensor x, const Ints& axes);
/// The moments of each channel, as vectors.
Moments channel_moments(Tensor x, Channels channels = Channels::first);
/// momentum * running + (1 - momentum) * latest, in the dtypes of `running`.
Moments running_moments(const Moments& running, const Moments& latest, double momentum);

/// The parameters have the shape of the channel axis, or of that and some axes after it.
Tensor batch_norm(Tensor x, const Moments& statistics, const ChannelAffine& affine, double epsilon,
                  Channels channels = Channels::first);
/// Normalizes each of `groups` runs of channels, in each sample.
Normalized group_norm(Tensor x, const Dim& groups, const ChannelAffine& affine, double epsilon,
                      Channels channels = Channels::first);
/// Normalizes each channel of each sample, as a group of its own. The channels come first.
Normalized instance_norm(Tensor x, const ChannelAffine& affine, double epsilon);

}  // namespace primfuse
