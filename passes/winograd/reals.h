#pragma once

#include "passes/winograd/transforms.h"

/// A dense convolution by Winograd's method. With 3 x 3 taps, a tile of 2 x 2 results takes 16 products in
/// place of 36, and one of 4 x 4 takes 36 in place of 144. Images are f32[batch, height, width, channels],
/// and are padded to whole tiles already.
namespace primfuse::winograd {

/// Constant weights, in the forms that the convolutions read.
struct Filters {
  Tiles tiles;
  /// f32[4, 4, inputs, outputs] if they are transformed already. Otherwise they are only put in packed order.
  Array stored;
  Array signs;   ///< Of transformed ones: u16[inputs, outputs], with the signs of all nine taps.
  Array growth;  ///< f32[]: a power of two. No value on the way is more than this times the image's largest.
  int64_t outputs;

  bool are_transformed() const { return stored.shape().size() == 4; }
};

/// From [rows, columns, inputs, outputs] of f32 or halves. Declines weights that are not finite, or nearly
/// too large.
std::optional<Filters> filters_of(const Array& weights, const Tiles& tiles);

/// A constant, or what each call computes from one.
Tensor transformed_filters(Graph& graph, const Filters& filters);

/// One bool: whether no element is NaN, or so large that a transform could overflow, or that its rounding
/// could spoil a result whose taps do not cover it.
Tensor is_moderate(Tensor image, const Filters& filters, const Dim& height, const Dim& width);

/// Each gives the first `height` by `width` results.
Tensor convolve_moderate(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                         const Dim& width);
/// Slower. It has the infinities and NaNs of the plain convolution.
Tensor convolve_any(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                    const Dim& width);

}  // namespace primfuse::winograd
