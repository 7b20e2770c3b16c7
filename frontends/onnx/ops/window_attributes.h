#pragma once

#include <string>

#include "decomp/spatial/windows.h"
#include "frontends/onnx/node.h"

// The attributes that describe the windows of a convolution, a pool or the like over the node's first input.

namespace primfuse {

/// ONNX lists all the amounts before, then all those after.
Padding halves(const Shape& pads);

/// `kernel_shape`, or else the spatial extents of the weights.
Ints kernel_size(const OnnxNode& n, Tensor weights);

/// From `strides`, `dilations` and `pads` alone, and unchecked.
Windows listed_windows(const OnnxNode& n, const Ints& size);
/// Checked against the input, with the padding as it is written.
Windows written_windows(const OnnxNode& n, const Ints& size);
/// With the padding that `auto_pad` asks for.
Windows sliding_windows(const OnnxNode& n, const Ints& size);

std::string auto_pad(const OnnxNode& n);
/// An odd total leaves the larger half after the axis for SAME_UPPER, and otherwise before it.
void share_padding(const OnnxNode& n, Windows& windows, int axis, const Dim& total);

}  // namespace primfuse
