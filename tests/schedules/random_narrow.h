#pragma once

#include <vector>

#include "ir/graph.h"

namespace primfuse {

/// A layer or two on quantized or half operands, as primitives.
struct NarrowCase {
  Graph graph;
  std::vector<DimValues> sizes;
  bool has_constant_weights;  ///< Their scales and zero points too.
};

/// By turns a matrix product, a convolution, ops between two quantizings, and a gather.
NarrowCase random_narrow_case(unsigned seed);

/// `usual` seeds, unless PRIMFUSE_RANDOM_GRAPHS asks for a longer run.
unsigned seed_count(unsigned usual);

}  // namespace primfuse
