#pragma once

#include <onnx.pb.h>

#include <string>
#include <vector>

namespace primfuse {

/// Makes the named values the graph's outputs, in that order, and removes the nodes that they do not need.
/// Unused inputs stay, if a library can take their type. Throws UsageError for a name that the graph lacks.
void select_outputs(onnx::GraphProto& graph, const std::vector<std::string>& names);

}  // namespace primfuse
