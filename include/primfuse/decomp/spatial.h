#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decomp/shapes.h"

// Ops on images, which are [batch, channels, spatial...] unless they take a `data_format`.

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

Tensor channels_last(Tensor x);
Tensor channels_first(Tensor x);

/// The weights are [outputs, channels / groups, windows.size...].
Tensor conv(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows, int64_t groups);
/// The gradient of `conv` with respect to x. The weights are [channels, outputs / groups, windows.size...],
/// and the padding is cut from the result.
Tensor conv_transpose(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows,
                      int64_t groups);

/// The windows of a 2-D image, as [batch, channels * taps, positions].
Tensor unfold(Tensor x, const Windows& windows);
/// Adds windows back into the image that they cover: from [batch, channels * taps, positions] to
/// [batch, channels, image...]. What falls in the padding is dropped.
Tensor overlap_add(Tensor columns, const Shape& image, const Windows& windows);

Tensor max_pool(Tensor x, const Windows& windows);
/// Where `max_pool` first finds each maximum or NaN, as an index into the flattened x. With `column_major`,
/// the spatial axes of that index count in reverse.
Tensor max_pool_indices(Tensor x, const Windows& windows, bool column_major);
/// Zeros of this shape, with each element of x at its index into them, flattened.
Tensor max_unpool(Tensor x, Tensor indices, const Shape& shape);
Tensor average_pool(Tensor x, const Windows& windows, bool counts_padding);
/// These give each spatial axis the extent asked for. Window i of n over h elements spans floor(i h / n) to
/// ceil((i + 1) h / n).
Tensor adaptive_average_pool(Tensor x, const Shape& extents);
Tensor adaptive_max_pool(Tensor x, const Shape& extents);
/// The p-norm of each window.
Tensor lp_pool(Tensor x, const Windows& windows, double p);
/// The p-norm over all spatial axes, which stay with extent 1.
Tensor global_lp_pool(Tensor x, double p);

struct LocalResponse {
  int64_t size;
  double alpha, beta, bias;
};
/// x / (bias + alpha * m)^beta, where m is the mean square in a window of `size` channels padded with zeros.
Tensor local_response_norm(Tensor x, const LocalResponse& response);

/// Paddle's interpolation. The first that is given decides the extents: `size_list`, `out_size`,
/// `scale_tensor`, `scale`, or the three numbers.
Tensor interp(Tensor input, const std::optional<Shape>& out_size, const std::optional<Shape>& size_list,
              const std::optional<std::vector<double>>& scale_tensor, const std::string& data_format,
              int64_t depth, int64_t height, int64_t width, const std::vector<double>& scale,
              const std::string& method, bool align_corners, int align_mode);
/// Resizes the listed axes of any tensor to `sizes` or by `scales`. The options are those of ONNX's Resize.
/// The rounding "simple" is up when shrinking, and otherwise down. The scales and the region may be data.
Tensor resize(Tensor input, const Ints& listed, const std::optional<Shape>& sizes,
              const std::optional<std::vector<TensorLike>>& scales, const std::string& mode,
              const std::string& coordinates, const std::string& rounding, double cubic_a,
              bool excludes_outside, bool antialias, const std::string& aspect_ratio,
              const std::vector<TensorLike>& region, double extrapolation);

// A grid is [batch, points..., coordinates]. Coordinates name the innermost axis first, and run from -1 to 1
// over the image: with `align_corners` between the centres of its outer pixels, and otherwise from edge to
// edge.

/// The mode is "bilinear", "nearest" or "bicubic", and the padding "zeros", "border" or "reflection".
Tensor grid_sample(Tensor x, Tensor grid, const std::string& mode = "bilinear",
                   const std::string& padding = "zeros", bool align_corners = true);
/// The grid of the pixels of an image of this shape, mapped by each of the matrices [batch, rank, rank + 1].
Tensor affine_grid(Tensor matrices, const Shape& shape, bool align_corners = true);
/// A convolution whose taps move by `offset` [batch, deformable_groups * taps * rank, positions...], and are
/// sampled linearly. `mask` [batch, deformable_groups * taps, positions...] scales them. `im2col_step` is
/// unused.
Tensor deformable_conv(Tensor x, Tensor offset, Tensor weights, std::optional<Tensor> mask,
                       const Ints& strides, const Shape& paddings, const Ints& dilations,
                       int64_t deformable_groups, int64_t groups, int64_t im2col_step,
                       std::optional<Tensor> bias);

// These pool boxes of 2-D images into [boxes, channels, height, width]. `corners` [boxes, 4] are left, top,
// right and bottom, and `scale` turns them into pixels. `counts` says how many boxes each image has, or
// `images` gives the image of each box. With neither, all lie in the first.

/// Samples each bin linearly, `samples` times along each side, or once a pixel if that is not positive. A
/// sample over one pixel outside the image is 0. The mode is "avg" or "max".
Tensor roi_align(Tensor x, Tensor corners, std::optional<Tensor> counts, int64_t height, int64_t width,
                 double scale, int64_t samples, bool aligned, std::optional<Tensor> images = {},
                 const std::string& mode = "avg");
/// Rounds each box to pixels, and takes the maximum of those that a bin touches, or 0 if there are none.
Tensor roi_pool(Tensor x, Tensor corners, std::optional<Tensor> counts, int64_t height, int64_t width,
                double scale, std::optional<Tensor> images = {});

}  // namespace primfuse
