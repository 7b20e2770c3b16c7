#pragma once

#include <optional>

#include "decomp/spatial.h"
#include "frontends/onnx/node.h"

// The attributes that describe the windows of a convolution, a pool or the like over the node's first input.

namespace primfuse {

/// The spatial extents of the weights, which `kernel_shape` may repeat.
Ints kernel_size(const OnnxNode& n, Tensor weights);
/// From `strides`, `dilations` and `pads` alone, and unchecked.
Windows listed_windows(const OnnxNode& n, const Ints& size);
/// As Paddle lists them: one amount for each axis, or one for each side in turn.
Shape paddings_of(const Windows& windows);
/// Calls the convolution that the node's attributes describe.
Tensor convolved(const OnnxNode& n, Tensor x, Tensor weights, std::optional<Tensor> bias);

}  // namespace primfuse
