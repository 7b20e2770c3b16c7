#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Folds constants, merges views and shares common subexpressions in a graph of primitives. Every
/// rewrite is exact in floating point.
Graph simplify(const Graph& graph);

}  // namespace primfuse
