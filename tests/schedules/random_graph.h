#pragma once

#include "ir/graph.h"

namespace primfuse {

/// A graph of primitives over the dims `n` and `d`, valid at all their values, whose results are well
/// conditioned. It mixes maps, views, pads, concats, gathers, reductions and dots.
Graph random_graph(unsigned seed);

/// The same, but a chain of slices, pads and elementwise ops, which read each value at several offsets.
Graph random_stencil(unsigned seed);

}  // namespace primfuse
