#pragma once

#include <optional>

#include "decomp/spatial/windows.h"

namespace primfuse {

/// x is [batch, channels, spatial...], and the weights are [outputs, channels / groups, windows.size...].
Tensor conv(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows, int64_t groups);

/// The gradient of `conv` with respect to x. The weights are [channels, outputs / groups, windows.size...],
/// and the padding is cut from the result.
Tensor conv_transpose(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows,
                      int64_t groups);

}  // namespace primfuse
