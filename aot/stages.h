#pragma once

#include "aot/compile.h"
#include "passes/plan/plan.h"

// The steps of `compile`, for the commands that look at a plan or compile it more than once.

namespace primfuse {

/// Throws UsageError for a hint that is for no dim of the graph, or is outside the dim's range.
void check_hints(const Graph& graph, const DimValues& hints);

PlanOptions plan_options(const CompileOptions& options);

Library compile(const Plan& plan, const CompileOptions& options = {});

}  // namespace primfuse
