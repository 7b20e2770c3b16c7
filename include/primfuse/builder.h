#pragma once

#include "decomp/ops.h"
#include "decomp/rules.h"
#include "ir/graph.h"
#include "ir/prim.h"

namespace primfuse {

/// Define this in the file that you give to `primfuse_add_library(NAME GRAPH file.cpp)`:
///
///     void primfuse::build_graph(Graph& graph) {
///       const Tensor x = graph.input("x", {DType::f32, {graph.dim("rows"), 768}});
///       graph.output("y", x * rsqrt(x));
///     }
///
/// Take dims from Graph::dim, so that DIMS can pin and bound them. It runs at build time.
void build_graph(Graph& graph);

/// Define this in the file that you give to `primfuse_add_library(NAME MODEL ... RULES file.cpp)`:
///
///     void primfuse::add_rules(Rules& rules) { rules.add("soft_clip", soft_clip, "x", arg("limit") = 1.0); }
///
/// An op of the model then uses the rule of its name.
void add_rules(Rules& rules);

}  // namespace primfuse
