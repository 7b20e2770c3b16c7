#pragma once

#include "ir/graph.h"

/// A dense 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3), which takes 16 products for four outputs in place
/// of 36. Images are f32[batch, height, width, channels], with an even height and width, and are padded
/// already.
namespace primfuse::winograd {

/// Constant weights, in the forms that the convolutions read.
struct Filters {
  Array stored;  ///< Transformed, as f32[4, 4, inputs, outputs]. Halves are only put in packed order.
  Array signs;   ///< u8[3, inputs, outputs], with two bits for each tap of a row. Halves do without.
  Array growth;  ///< f32[]: a power of two. No value on the way is more than this times the image's largest.
  int64_t outputs;
};

/// From [3, 3, inputs, outputs] of f32 or halves. Declines weights that are not finite, or nearly too large.
std::optional<Filters> filters_of(const Array& weights);

/// A constant, or for halves what each call computes from one.
Tensor transformed_filters(Graph& graph, const Filters& filters, const Dim& inputs);

/// One bool: whether no element is so large that a transform could overflow. A NaN does no harm, since it
/// reaches just the results that it would in a plain convolution.
Tensor is_moderate(Tensor image, const Filters& filters);

/// Each gives the first `height` by `width` results.
Tensor convolve_moderate(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                         const Dim& width);
/// Slower. It has the infinities and NaNs of the plain convolution.
Tensor convolve_any(Tensor image, const Filters& filters, Tensor transformed, const Dim& height,
                    const Dim& width);

}  // namespace primfuse::winograd
