#pragma once

#include <set>

#include "passes/fusion/lower.h"

namespace primfuse {

/// The most elements that a query or a value may have, since a thread keeps its part of one in registers.
inline constexpr int longest_head = 128;

/// dot(softmax(f(dot(q, k))), v) -> one kernel that stores no scores, in the place of the last of the three.
/// The nodes of `wanted` must be stored.
void fuse_attention(const std::set<NodeId>& wanted, std::vector<BoundKernel>& kernels);

}  // namespace primfuse
