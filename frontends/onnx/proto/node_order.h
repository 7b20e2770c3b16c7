#pragma once

#include <onnx.pb.h>

#include <string>
#include <vector>

namespace primfuse {

/// The graph's nodes with each after those that make its inputs, otherwise in the file's order.
/// Throws Error if two nodes make one value, or for a cycle.
std::vector<const onnx::NodeProto*> nodes_in_order(const onnx::GraphProto& graph);

/// `MatMul (node "block3/proj")`, or for a node without a name `MatMul (output "y")`.
std::string describe(const onnx::NodeProto& node);

}  // namespace primfuse
