#pragma once

#include <optional>

#include "decomp/windows.h"

namespace primfuse {

/// A 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3), which takes 16 products for four outputs in place
/// of 36. Channels are last in x and in the result. Declines unless the weights are an f32 constant, the
/// windows are dense, and there are enough channels to repay the transforms.
std::optional<Tensor> winograd_conv(Tensor x, Tensor weights, const Windows& windows);

}  // namespace primfuse
