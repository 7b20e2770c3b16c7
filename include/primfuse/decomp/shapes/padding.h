#pragma once

#include "decomp/broadcast.h"

namespace primfuse {

/// An amount for each side of each axis. A negative one cuts.
struct Padding {
  Shape before, after;
};

enum class Border {
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

/// Where the element at an i64 `position`, which may lie outside [0, extent), comes from.
Tensor source_of(Tensor position, const Dim& extent, Border border);

/// `value` is a number or a tensor of one element.
Tensor pad(Tensor x, const Padding& padding, const TensorLike& value);
Tensor pad(Tensor x, const Padding& padding, Border border);

/// What stays in place when an axis changes its extent. About the centre, an odd element goes at the end.
enum class Anchor { start, centre };
/// Cuts each axis, or pads it with zeros, to give `shape`, which has the rank of x.
Tensor crop_or_pad(Tensor x, const Shape& shape, Anchor anchor);

}  // namespace primfuse
