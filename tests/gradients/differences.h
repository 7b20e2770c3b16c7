#pragma once

#include <functional>
#include <string>
#include <vector>

#include "decomp/rules.h"

namespace primfuse {

using GraphFunction = std::function<Graph::Results(Graph&, const Tensors&)>;

/// Compares the first and second derivatives of the function's real results with central differences, for
/// each element of the f64 arrays at `point`. Throws the Error of a function that has no gradient.
void expect_derivatives_match_differences(const GraphFunction& function, std::vector<Array> point,
                                          const Rules& rules = standard_rules());
/// The same for the func `f` of this .pf text.
void expect_derivatives_match_differences(const std::string& source, std::vector<Array> point);

}  // namespace primfuse
