#pragma once

#include <optional>

#include "ir/graph.h"

namespace primfuse {

/// (dot(a, w) + b) * s + t -> dot(a, w * s) + (b * s + t), where all but `a` are constants and b, s and t
/// vary at most along the last axis. This is how a batch norm disappears into the convolution before it.
/// Declines if the graph has no such chain.
std::optional<Graph> fold_scales_into_weights(const Graph& simple);

}  // namespace primfuse
