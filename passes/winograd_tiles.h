#pragma once

#include "ir/graph.h"

/// A dense 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3), which takes 16 products for four outputs in place
/// of 36. Images are f32[batch, height, width, channels], with an even height and width, and are padded
/// already.
namespace primfuse::winograd {

/// Constant weights, in the forms that the convolutions read.
struct Filters {
  Array transformed;  ///< f32[4, 4, inputs, outputs]
  Array signs;        ///< u32[inputs, outputs], with two bits for each tap.
};

/// From f32[3, 3, inputs, outputs]. Declines weights that are so large that even a moderate image overflows.
std::optional<Filters> filters_of(const Array& weights);

/// One bool: whether no element is so large that a transform could overflow. A NaN does no harm, since it
/// reaches just the results that it would in a plain convolution.
Tensor is_moderate(Tensor image);

/// Each gives the first `height` by `width` results.
Tensor convolve_moderate(Tensor image, const Filters& filters, const Dim& height, const Dim& width);
/// Slower. It has the infinities and NaNs of the plain convolution.
Tensor convolve_any(Tensor image, const Filters& filters, const Dim& height, const Dim& width);

}  // namespace primfuse::winograd
