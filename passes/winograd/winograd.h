#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Computes the dense 3 x 3 convolutions of a simplified graph with fewer products, where they have constant
/// f32 weights and enough channels to repay the transforms. It leaves regions alone.
///
/// Each becomes an If, whose other branch takes the rare image with huge values or infinities. The
/// convolution's epilogue goes into both branches, since no kernel reaches across the end of an If.
///
/// `dtype` is that of the sums: f32, or i32 for bytes. Those are exact, and need no branches.
Graph use_winograd(Graph simple, DType dtype);

}  // namespace primfuse
