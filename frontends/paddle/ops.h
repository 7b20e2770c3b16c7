#pragma once

#include <string>

#include "decomp/rules.h"
#include "frontends/paddle/program_file.h"

namespace primfuse::paddle {

/// Whether `call_op` knows this op.
bool is_importable(const Op& op, const Rules& rules);

/// Appends the op as a call of the rule of its name. Attributes go to the parameters of their names, and
/// `operands` to the others in order: which of the two an argument is differs between versions of Paddle.
/// Other attributes are ignored.
Graph::Results call_op(Graph& graph, const Rules& rules, const Op& op, ArgValue::List operands);

}  // namespace primfuse::paddle
