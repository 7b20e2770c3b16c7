#pragma once

#include "aot/interface.h"
#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// An empty `options.name` is derived from the model's. Throws UsageError for one that cannot lead C symbols.
Interface interface_of(const Plan& plan, const CompileOptions& options);
/// Only the names and types.
Interface interface_of(const Graph& graph, const std::string& name,
                       const std::map<std::string, std::string>& carries = {});

/// With a number for each dim that the model fixes.
TensorType with_fixed_dims(TensorType type, const Interface& interface);

/// NAME.h, in C99.
std::string header_text(const Interface& interface);

}  // namespace primfuse
