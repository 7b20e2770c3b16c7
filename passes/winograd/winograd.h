#pragma once

#include "ir/graph.h"

namespace primfuse {

enum class WinogradForm {
  stored_transforms,  ///< f32 weights that are best transformed at compile time.
  reals,              ///< All other real weights. Each call transforms them, so no folding may follow.
  bytes,              ///< Likewise.
};

/// Computes the dense convolutions of a simplified graph with fewer products, where they have constant
/// weights of this form, and enough channels to repay the transforms. It leaves regions alone.
///
/// A convolution of reals becomes an If, whose other branch takes the rare image with huge values or jumps,
/// infinities or NaNs. Its epilogue goes into both branches, since no kernel reaches across the end of an If.
Graph use_winograd(Graph simple, WinogradForm form);

}  // namespace primfuse
