#pragma once

#include "ir/graph.h"

// Ops that repeat or regroup elements. Axes may be negative.

namespace primfuse {

/// Moves one axis, and keeps the order of the others.
Tensor move_axis(Tensor x, int64_t from, int64_t to);
/// Reverses the order of the elements along each of `axes`.
Tensor flip(Tensor x, const Ints& axes);

/// Lays `repeats[axis]` copies of x end to end along each axis.
Tensor tile(Tensor x, const std::vector<Dim>& repeats);
/// Repeats each element in place: a, b becomes a, a, b, b.
Tensor repeat_each(Tensor x, const Dim& times, int64_t axis);
/// Replaces `axis` by two, of which the outer has `count` elements. The count must divide the extent.
Tensor split_axis(Tensor x, int64_t axis, const Dim& count);
/// A vector as a tensor of `rank` axes, of which all but `axis` have the extent 1.
Tensor along_axis(Tensor vector, int64_t axis, int rank);

/// Which part of a channel's index changes slowest: the place within a block, or the channel that remains.
enum class DepthOrder { block_major, channel_major };
/// [n, c * block * block, h, w] to [n, c, h * block, w * block].
Tensor depth_to_space(Tensor x, int64_t block, DepthOrder order);
/// The inverse of depth_to_space.
Tensor space_to_depth(Tensor x, int64_t block, DepthOrder order);

}  // namespace primfuse
