#pragma once

#include <string>

#include "passes/plan/plan.h"

// Drawings in Graphviz's DOT language.

namespace primfuse {

/// A box for each op that an output needs.
std::string to_dot(const Graph& graph);
/// A box for each launch, and an arrow for each buffer between two.
std::string to_dot(const Plan& plan);

}  // namespace primfuse
