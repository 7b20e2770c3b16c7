#pragma once

#include <set>
#include <string>

#include "decomp/rules.h"

namespace primfuse {

/// Names of rules. Paddle's prefix `pd_op.` is allowed.
using RuleNames = std::set<std::string>;

/// The graph with each composite replaced by what its rule appends, to any depth and within regions. Those on
/// the blacklist stay whole, and so do all that are not on the whitelist, unless it is empty.
/// Throws Error if a rule is missing, or if its results differ in number, dtype or shape from those that
/// the node records, and UsageError if a list names no rule.
Graph decompose(const Graph& graph, const Rules& rules, const RuleNames& blacklist = {},
                const RuleNames& whitelist = {});

/// Appends what the call's rule makes of these operands, which may be further composites.
Graph::Results expand_composite(Graph& graph, const Composite& call, const Tensors& operands,
                                const Rules& rules);

/// The elements of x, if they follow from constants through the rules.
std::optional<Array> decomposed_value(Tensor x, const Rules& rules);

/// Whether the call is of a standard rule, while `rules` has another op under that name: one with other
/// parameters. The call then keeps its standard meaning.
bool is_shadowed(const Composite& call, const Rules& rules);

}  // namespace primfuse
