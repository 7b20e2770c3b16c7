#include "frontends/onnx/proto/value_uses.h"

namespace primfuse {

std::vector<const onnx::GraphProto*> subgraphs_of(const onnx::NodeProto& node) {
  std::vector<const onnx::GraphProto*> graphs;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) graphs.push_back(&attribute.g());
  }
  return graphs;
}

ValueNames values_defined_in(const onnx::GraphProto& graph) {
  ValueNames names;
  for (const onnx::ValueInfoProto& input : graph.input()) names.insert(input.name());
  for (const onnx::TensorProto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
    names.insert(tensor.values().name());
  for (const onnx::NodeProto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

ValueNames values_used_in(const onnx::GraphProto& graph) {
  ValueNames names;
  for (const onnx::ValueInfoProto& output : graph.output()) names.insert(output.name());
  for (const onnx::NodeProto& node : graph.node()) names.merge(values_used_by(node));
  return names;
}

ValueNames values_used_by(const onnx::NodeProto& node) {
  ValueNames names(node.input().begin(), node.input().end());
  for (const onnx::GraphProto* graph : subgraphs_of(node)) {
    const ValueNames own = values_defined_in(*graph);
    for (const std::string_view name : values_used_in(*graph)) {
      if (!own.contains(name)) names.insert(name);
    }
  }
  names.erase("");
  return names;
}

}  // namespace primfuse
