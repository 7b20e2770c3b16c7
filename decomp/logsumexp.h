#pragma once

#include "ir/graph.h"

namespace primfuse {

/// log(sum(exp(x))) without overflow. The axes are as in decomp/reductions.h.
Tensor logsumexp(Tensor x, const Ints& axes = {}, bool keepdim = false);

}  // namespace primfuse
