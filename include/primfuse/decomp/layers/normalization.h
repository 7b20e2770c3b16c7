#pragma once

#include <optional>
#include <tuple>

#include "ir/graph.h"

// These normalize over the axes from `begin_norm_axis` on, which may be negative. A scale or bias has any
// real dtype, and is either a vector as long as those axes together or broadcasts to x.

namespace primfuse {

/// The result, the mean and the variance. The last two lack the normalized axes, and are f32 for half types.
std::tuple<Tensor, Tensor, Tensor> layer_norm(Tensor x, std::optional<Tensor> scale = {},
                                              std::optional<Tensor> bias = {}, double epsilon = 1e-5,
                                              int64_t begin_norm_axis = 1);

/// x / sqrt(mean(x * x) + epsilon) * scale
Tensor rms_norm(Tensor x, std::optional<Tensor> scale = {}, double epsilon = 1e-5,
                int64_t begin_norm_axis = -1);

}  // namespace primfuse
