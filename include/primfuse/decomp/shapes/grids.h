#pragma once

#include "ir/graph.h"

// Ops that lay values out by their coordinates. A positive `offset` names a diagonal above the main one.

namespace primfuse {

/// Ones on a diagonal, and zeros elsewhere.
Tensor eye(Graph& graph, const Dim& rows, const Dim& columns, DType dtype = DType::f32, int64_t offset = 0);
/// Of a matrix, that diagonal, which is empty if it lies outside. Of a vector or a 0-D tensor, the least
/// square that has it there, with `padding_value` elsewhere.
Tensor diag(Tensor x, int offset = 0, double padding_value = 0);
/// Result i has an axis for each input, and holds input i along axis i. Inputs are vectors or 0-D.
Tensors meshgrid(const Tensors& inputs);

}  // namespace primfuse
