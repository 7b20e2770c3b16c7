#pragma once

#include "frontends/paddle/program_file.h"
#include "frontends/value_flow.h"

// Paddle's arrays: lists of tensors that a program grows.

namespace primfuse::paddle {

bool is_array_op(const Op& op);
ModelValues call_array_op(Graph& graph, const Op& op, const ModelValues& operands);

}  // namespace primfuse::paddle
