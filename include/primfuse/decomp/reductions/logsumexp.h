#pragma once

#include "ir/graph.h"

namespace primfuse {

/// log(sum(exp(x))) without overflow. The axes are as in decomp/reductions/reductions.h.
Tensor logsumexp(Tensor x, const Ints& axes = {}, bool keepdim = false);
/// log(cumsum(exp(x))) without overflow or underflow, accumulated in f64.
Tensor logcumsumexp(Tensor x, int64_t axis = -1);

}  // namespace primfuse
