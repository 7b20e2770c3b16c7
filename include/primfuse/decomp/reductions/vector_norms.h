#pragma once

#include "ir/graph.h"

namespace primfuse {

/// sum(|x|^p)^(1/p), with the axes as in decomp/reductions/reductions.h. The orders inf and -inf give the
/// greatest and the least magnitude, and 0 counts the elements that are not zero.
Tensor p_norm(Tensor x, double p, const Ints& axes = {}, bool keepdim = false);
/// The sum of all squares, as a vector of one element.
Tensor squared_l2_norm(Tensor x);

}  // namespace primfuse
