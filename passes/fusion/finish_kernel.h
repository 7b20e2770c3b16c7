#pragma once

#include "passes/fusion/lower.h"

namespace primfuse {

/// Brings a kernel that `lower` made to the form that schedules expect: axes that are contiguous in every
/// operand merged, and a dot too thin for register tiles turned into a row kernel.
void finish_kernel(const Graph& graph, BoundKernel& bound);

void merge_contiguous_axes(Kernel& kernel);

/// Replaces the graph's dims by numbered sizes, so that equal kernels compare equal.
void number_sizes(BoundKernel& bound);

}  // namespace primfuse
