#pragma once

#include <vector>

#include "ir/graph.h"

namespace primfuse {

/// Runs a graph of primitives one node at a time with the compile-time evaluator, which shares no code with
/// the kernels and computes in float64 before it rounds.
std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs, const DimValues& dims);

/// Seeded values in [-2, 2] for each input of the graph, at these dims. Integers are whole numbers in it,
/// but the bytes of an input whose name starts with "codes" take any value.
std::vector<Array> random_inputs(const Graph& graph, const DimValues& dims);

}  // namespace primfuse
