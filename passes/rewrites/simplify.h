#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Folds constants, merges views and shares common subexpressions in a graph of primitives. Every
/// rewrite is exact in floating point. A graph that hides its weights shares none that may match by chance.
Graph simplify(const Graph& graph);

/// Drops what nothing uses, and with it the constants that it holds.
Graph live_part(const Graph& graph);

/// Only merges views, and drops what nothing uses.
Graph tidy(const Graph& graph);

/// The same graph, in which no pass can see the value of a weight. See Graph::hide_weights.
Graph with_weights_hidden(Graph graph);

/// Whether a weight is so small that it may equal another after one training and not after the next.
bool may_match_by_chance(const Array& weight);

}  // namespace primfuse
