#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Computes the dense 3 x 3 convolutions of a simplified graph with fewer products, where they have constant
/// weights of one of these dtypes, and enough channels to repay the transforms. It leaves regions alone.
///
/// A convolution of reals becomes an If, whose other branch takes the rare image with huge values or
/// infinities. Its epilogue goes into both branches, since no kernel reaches across the end of an If.
Graph use_winograd(Graph simple, const std::vector<DType>& dtypes);

}  // namespace primfuse
