#pragma once

#include <array>

#include "ir/graph.h"

// Pooling boxes of images [batch, channels, height, width] into [boxes, channels, bins...].

namespace primfuse {

struct Boxes {
  Tensor corners;  ///< [boxes, 4]: left, top, right and bottom.
  Tensor images;   ///< [boxes]: an index outside the batch is an error at run time.
  double scale;    ///< From the corners' unit to pixels.
};

/// How many bins a box has, down and across.
using Bins = std::array<int64_t, 2>;

struct BinSampling {
  /// Along each side of a bin. With 0, one for each pixel that the side spans; a side of over 256 pixels and
  /// twice the image's is then an error at run time.
  int64_t samples;
  /// A whole coordinate lies between pixels. Otherwise it is a centre, and a box is at least one pixel large.
  bool half_pixel;
  /// The greatest of the weighted pixels that the samples would add up, in place of the samples' mean.
  bool takes_max;
};

/// Samples each bin linearly, on a regular grid. A sample over one pixel outside the image is 0.
Tensor roi_align(Tensor x, const Boxes& boxes, const Bins& bins, const BinSampling& sampling);

/// Rounds each box to pixels, and takes the maximum of those that a bin touches, or 0 if there are none.
Tensor max_roi_pool(Tensor x, const Boxes& boxes, const Bins& bins);

}  // namespace primfuse
