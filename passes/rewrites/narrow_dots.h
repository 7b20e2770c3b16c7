#pragma once

#include "ir/graph.h"

namespace primfuse {

/// dot(view(cast(a, f32)), view(cast(b, f32))) -> dot(view(a), view(b)), where a and b have one half type.
/// It runs before constants are folded, so that such weights stay narrow.
Graph narrow_dots(const Graph& graph);

}  // namespace primfuse
