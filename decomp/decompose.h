#pragma once

#include <set>
#include <string>

#include "decomp/rules.h"

namespace primfuse {

/// The graph with each composite replaced by what its rule appends, to any depth, except those in `keep`.
/// Throws Error if a rule is missing, or if its results differ in number, dtype or shape from those that
/// the node records, and UsageError if `keep` names no rule.
Graph decompose(const Graph& graph, const Rules& rules, const std::set<std::string>& keep = {});

}  // namespace primfuse
