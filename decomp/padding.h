#pragma once

#include "decomp/broadcast.h"

namespace primfuse {

/// An amount for each side of each axis. A negative one cuts.
struct Padding {
  Shape before, after;
};

enum class Border {
  edge,     ///< a a | a b c | c c
  reflect,  ///< c b | a b c | b a
  wrap,     ///< b c | a b c | a b
};

/// `value` is a number or a tensor of one element.
Tensor pad(Tensor x, const Padding& padding, const TensorLike& value);
Tensor pad(Tensor x, const Padding& padding, Border border);

}  // namespace primfuse
