#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Computes the dense 3 x 3 convolutions of a simplified graph with fewer products, where they have constant
/// f32 weights and enough channels to repay the transforms. It leaves regions alone.
///
/// Each becomes an If, whose other branch takes the rare image with huge values or infinities. Both branches
/// hold what follows the convolution, so that this fuses as before.
Graph use_winograd(const Graph& simple);

}  // namespace primfuse
