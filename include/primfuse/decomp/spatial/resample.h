#pragma once

#include "ir/graph.h"

// Reading one axis of a tensor at positions between its elements. Positions are an f64 vector, and beyond
// the ends the edge repeats.

namespace primfuse {

struct Filter {
  bool cubic = false;  ///< Otherwise linear.
  double cubic_a = -0.75;
  /// Below 1, widens the filter by its reciprocal, so that shrinking does not alias.
  double bandwidth = 1;
  bool excludes_outside = false;  ///< Taps beyond the ends get no weight.
};

/// The weight of a tap at this distance.
Tensor response(Tensor distance, const Filter& filter);

/// `positions` are whole.
Tensor take_clamped(Tensor x, int axis, Tensor positions);
/// x has the dtype f32 or f64.
Tensor interpolate(Tensor x, int axis, Tensor positions, const Filter& filter);

}  // namespace primfuse
