#pragma once

#include <optional>

#include "decomp/shapes.h"

// Reading tensors between their elements. Element i has its centre at position i.

namespace primfuse {

struct Filter {
  bool cubic = false;  ///< Otherwise linear.
  double cubic_a = -0.75;
  /// An f64 scalar of at most 1. It widens the filter by its reciprocal, so that shrinking does not alias.
  std::optional<Tensor> bandwidth;
  bool excludes_outside = false;  ///< Taps beyond the ends get no weight.
};

/// The weight of a tap at this distance.
Tensor response(Tensor distance, const Filter& filter);

// These read one axis at an f64 vector of positions. Beyond the ends, the edge repeats.

/// `positions` are whole.
Tensor take_clamped(Tensor x, int axis, Tensor positions);
/// x has the dtype f32 or f64.
Tensor interpolate(Tensor x, int axis, Tensor positions, const Filter& filter);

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

}  // namespace primfuse
