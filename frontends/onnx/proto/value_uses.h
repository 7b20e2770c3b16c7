#pragma once

#include <onnx.pb.h>

#include <string_view>
#include <unordered_set>
#include <vector>

namespace primfuse {

// The views point into the protos.
using ValueNames = std::unordered_set<std::string_view>;

/// The graphs among a node's attributes, such as the branches of an If.
std::vector<const onnx::GraphProto*> subgraphs_of(const onnx::NodeProto& node);

/// A graph's inputs, initializers and the outputs of its own nodes.
ValueNames values_defined_in(const onnx::GraphProto& graph);

/// What a graph's outputs and nodes read, whether it defines them or not.
ValueNames values_used_in(const onnx::GraphProto& graph);

/// A node's inputs, and what its subgraphs read from outside themselves.
ValueNames values_used_by(const onnx::NodeProto& node);

}  // namespace primfuse
