#pragma once

#include "passes/lower.h"

namespace primfuse {

/// Brings a kernel that `lower` made to the form that schedules expect: axes that are contiguous in every
/// operand merged, a dot too thin for register tiles turned into a row kernel, a row's division made a
/// product with its reciprocal, and the graph's dims replaced by numbered sizes.
void finish_kernel(const Graph& graph, BoundKernel& bound);

}  // namespace primfuse
