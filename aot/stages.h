#pragma once

#include "aot/compile.h"
#include "passes/plan/plan.h"

// The steps of `compile`, for the commands that look at a plan or compile it more than once.

namespace primfuse {

/// Throws UsageError for a hint that is for no dim of the graph, or is outside the dim's range.
void check_hints(const Graph& graph, const DimValues& hints);

/// With the weights that the options ask for. Throws UsageError if they keep a weight wide that is not there.
Graph with_narrow_weights(Graph primitives, const CompileOptions& options);

PlanOptions plan_options(const CompileOptions& options);
/// Narrows the weights first.
Plan plan_for(const Graph& primitives, const CompileOptions& options);

Library compile(const Plan& plan, const CompileOptions& options = {});

}  // namespace primfuse
