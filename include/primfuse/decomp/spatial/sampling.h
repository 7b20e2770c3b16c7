#pragma once

#include "decomp/spatial/windows.h"

// Reading images [batch, channels, spatial...] at points that are data. Pixel i has its centre at position i.

namespace primfuse {

struct Sampling {
  enum class Mode { nearest, linear, cubic };

  Mode mode = Mode::linear;
  std::optional<Border> border;  ///< With none, zeros surround the image.
};

/// Points to read. All these tensors have one rank, and broadcast together.
struct Points {
  Tensor image;       ///< The i64 index into the batch, which must be in range.
  Tensors positions;  ///< For each spatial axis, in the dtype of the pixels.
};

/// [points..., channels]: the pixels at i64 positions, or zeros for those outside.
Tensor pixels_at(Tensor x, const Points& points);

/// [taps..., points..., channels]: the pixels around each point, times their weights. Each spatial axis gives
/// an axis of taps, and the sum over those is the sample. x has the dtype f32 or f64.
Tensor weighted_taps(Tensor x, const Points& points, const Sampling& sampling);

// A grid is [batch, points..., coordinates]. Coordinates name the innermost axis first, and run from -1 to 1
// over the image: with `align_corners` between the centres of its outer pixels, and otherwise from edge to
// edge.

Tensor grid_sample(Tensor x, Tensor grid, const Sampling& sampling, bool align_corners);
/// The grid of the pixels of an image of these extents, mapped by each of the matrices [batch, rank, rank +
/// 1].
Tensor affine_grid(Tensor matrices, const Shape& extents, bool align_corners);

/// How each tap of a convolution moves, at each position of the result.
struct Deformation {
  Tensor offsets;              ///< [batch, groups * taps * rank, positions...]
  std::optional<Tensor> mask;  ///< [batch, groups * taps, positions...]: a factor.
  int64_t groups;              ///< Runs of channels that move together.
};

/// `conv` whose taps are sampled linearly.
Tensor deform_conv(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows,
                   int64_t groups, const Deformation& deformation);

}  // namespace primfuse
