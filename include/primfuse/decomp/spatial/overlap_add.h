#pragma once

#include "decomp/spatial/windows.h"

namespace primfuse {

/// Adds windows back into the image that they cover: from [batch, channels * taps, positions] to
/// [batch, channels, image...]. What falls in the padding is dropped.
Tensor overlap_add(Tensor columns, const Shape& image, const Windows& windows);

}  // namespace primfuse
