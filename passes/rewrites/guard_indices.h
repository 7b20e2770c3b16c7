#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Appends an output for each gather: one bool, true if an index is out of range, and named by the error
/// that this is. It is computed before the gather is, so kernels need only clamp.
Graph guard_indices(const Graph& graph);

}  // namespace primfuse
