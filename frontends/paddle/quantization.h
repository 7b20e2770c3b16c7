#pragma once

#include "decomp/rules.h"
#include "frontends/paddle/program_file.h"

namespace primfuse::paddle {

/// Appends `quantize_linear` or `dequantize_linear`, which mean something else than the rules of those names.
/// A scale is the real that the greatest code stands for, codes travel as reals, and zero points are unused.
Tensor call_quantization_op(Graph& graph, const Op& op, const ArgValue::List& operands);

}  // namespace primfuse::paddle
