#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "passes/plan/plan.h"
#include "tests/support/compiled.h"

namespace primfuse {

/// Compiles once for the target, runs at each of `sizes`, and compares with the interpreter. Reals must be
/// within tolerance * (1 + |expected|), and other types equal. On a CPU, every buffer ends at an unmapped
/// page and then starts at one, and the workspace is no larger than the library asks for and must suffice, as
/// must the stack that the docs promise. A state has two buffers, and then one.
void expect_matches_interpreter(const Graph& graph, const std::vector<DimValues>& sizes, double tolerance,
                                const PlanOptions& options = {}, const Knobs& knobs = {},
                                Target target = test_target());

/// With that tolerance.
void expect_close(const Array& expected, const std::byte* got, double tolerance);

/// Every combination of values for the dims n, d and k.
std::vector<DimValues> grid(const Ints& n, const Ints& d = {0}, const Ints& k = {0});

}  // namespace primfuse
