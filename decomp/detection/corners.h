#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Boxes, as four tensors that broadcast together.
struct Corners {
  Tensor left, top, right, bottom;
  /// 1 where a box includes its last pixel, and otherwise 0.
  int margin = 0;

  /// From a last axis of 4.
  static Corners of(Tensor boxes, int margin = 0);
  static Corners around(Tensor x, Tensor y, Tensor width, Tensor height, int margin = 0);
  Tensor joined() const;

  Tensor width() const;
  Tensor height() const;
  /// 0 for a box that is inside out.
  Tensor area() const;

  template <typename Change>
  Corners each(Change change) const {
    return {change(left), change(top), change(right), change(bottom), margin};
  }
};

/// The area of the intersection over that of the union.
Tensor overlap(const Corners& a, const Corners& b);

/// Moves and scales the boxes by a last axis of (x, y, log width, log height). Those logarithms are limited
/// to `most_growth`.
Corners moved_by(const Corners& boxes, Tensor changes, double most_growth);

}  // namespace primfuse
