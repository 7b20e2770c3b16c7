#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "passes/plan.h"
#include "schedules/knobs.h"

namespace primfuse {

/// Compiles once for this CPU, runs at each of `sizes`, and compares with the interpreter. Reals must be
/// within tolerance * (1 + |expected|), and other types equal. Every buffer ends at an unmapped page and then
/// starts at one, and the workspace is no larger than the library asks for and must suffice.
void expect_matches_interpreter(const Graph& graph, const std::vector<DimValues>& sizes, double tolerance,
                                const PlanOptions& options = {}, const Knobs& knobs = {});

}  // namespace primfuse
