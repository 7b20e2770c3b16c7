#pragma once

#include "decomp/shapes/padding.h"

// What convolution and pooling share. Their tensors are [batch, channels, spatial...], and they work with the
// channels last. Between two of them the transposes cancel, so a chain keeps that layout.

namespace primfuse {

/// Each member has an entry for each spatial axis.
struct Windows {
  Ints size, stride, dilation;
  Padding padding;
  /// Adds a last window that overhangs the padding, unless it would start beyond the input.
  bool ceil_mode = false;

  int rank() const { return static_cast<int>(size.size()); }
  Dim span(int axis) const { return Dim(size[axis] - 1) * dilation[axis] + 1; }
  /// Throws Error unless the members suit x.
  void check(Tensor x) const;
};

/// The spatial extents of weights [outputs, inputs, taps...]. Throws Error unless they are fixed.
Ints window_size(Tensor weights);

Tensor channels_last(Tensor x);
Tensor channels_first(Tensor x);

/// From [batch, spatial..., channels] to [batch, positions..., taps..., channels]. A tap in the padding is
/// `padded`, and one beyond it is `overhanging`.
Tensor patches(Tensor x, const Windows& windows, Scalar padded, Scalar overhanging);
/// The axes of the taps in that result.
Ints tap_axes(const Windows& windows);

}  // namespace primfuse
