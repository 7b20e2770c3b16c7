#pragma once

#include <functional>
#include <string>

#include "decomp/spatial.h"

// What convolution and pooling share. They work with the channels last. Between two of them the transposes
// cancel, so a chain keeps that layout.

namespace primfuse {

/// The default `data_format` for one, two and three spatial axes.
inline constexpr const char* default_layouts[] = {"NCL", "NCHW", "NCDHW"};

/// Runs `compute` on x as [batch, channels, spatial...], and gives its result the layout of x.
Tensor with_channels_first(Tensor x, const std::string& data_format,
                           const std::function<Tensor(Tensor)>& compute);

/// From Paddle's attributes. `paddings` has one amount for each spatial axis, or one for each of its sides in
/// turn. The algorithm "SAME" drops the dilation.
Windows windows_of(Tensor x, const Ints& size, const Ints& strides, const Ints& dilations,
                   const Shape& paddings, const std::string& algorithm = "EXPLICIT");
/// The spatial extents of weights [outputs, inputs, taps...]. Throws Error unless they are fixed.
Ints window_size(Tensor weights);

/// From [batch, spatial..., channels] to [batch, positions..., taps..., channels]. A tap in the padding is
/// `padded`, and one beyond it is `overhanging`.
Tensor patches(Tensor x, const Windows& windows, Scalar padded, Scalar overhanging);
/// The axes of the taps in that result.
Ints tap_axes(const Windows& windows);

}  // namespace primfuse
