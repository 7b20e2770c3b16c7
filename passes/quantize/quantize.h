#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "machine/quantization.h"
#include "machine/target_machine.h"

namespace primfuse {

struct NarrowedWeight {
  std::string name;
  std::string reader;  ///< The first node that reads it.
  WeightFormat format;
  int64_t saved_bytes = 0;
};

struct Quantized {
  Graph graph;
  std::vector<NarrowedWeight> weights;
};

/// Narrows the constant operands of dots and gathers in a graph of primitives, also within regions. Where a
/// dot gets integer weights, its other operand is rounded to 8 bits at run time. For tensor cores, both
/// operands of each narrowed dot are rounded to halves instead.
///
/// The graph is not yet simplified, so its constants have their names and each convolution its windows. Each
/// dot gets nodes of its own, and `simplify` then shares those that are equal.
///
/// Needs a format. Throws UsageError for a pattern that matches no weight.
Quantized quantize(const Graph& primitives, const Quantization& options, const TargetMachine& machine);

/// The same with a new first input: a bool for each of the weights, which says whether it is narrow in this
/// call. So one library can measure the error of each.
Quantized quantize_with_switches(const Graph& primitives, const Quantization& options,
                                 const TargetMachine& machine);

}  // namespace primfuse
