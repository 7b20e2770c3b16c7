#pragma once

#include <string>
#include <vector>

#include "decomp/rules.h"
#include "frontends/paddle/program_file.h"

namespace primfuse::paddle {

/// Whether `call_op` knows an op of this name.
bool is_importable(const std::string& name, const Rules& rules);

/// Appends the op, by the first there is of the user's rule of its name, a translation, and the standard
/// rule. Attributes go to the parameters of their names, and `operands` to the others in order: which of the
/// two an argument is differs between versions of Paddle. Other attributes are ignored.
Graph::Results call_op(Graph& graph, const Rules& rules, const Op& op, const ArgValue::List& operands);

/// Throws Error unless `value` is one of `choices`.
void require_choice(std::string_view role, const std::string& value,
                    std::initializer_list<std::string_view> choices);

// The translations: ops that have no rule, or one with other conventions. One for each file of ops/.
void add_activation_ops(Rules& ops);
void add_arithmetic_ops(Rules& ops);
void add_creation_ops(Rules& ops);
void add_indexing_ops(Rules& ops);
void add_interpolation_ops(Rules& ops);
void add_recurrent_op(Rules& ops);
void add_spatial_ops(Rules& ops);

}  // namespace primfuse::paddle
