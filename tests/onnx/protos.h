// For tests of the passes over ONNX's own graph, whose models need not import.
#pragma once

#include "tests/onnx/model_builder.h"

namespace primfuse {

/// `body` is a graph or a function.
template <typename Body>
onnx::NodeProto& add_node(Body& body, const std::string& op, const Names& inputs, const Names& outputs) {
  onnx::NodeProto& node = *body.add_node();
  node.set_op_type(op);
  for (const std::string& name : inputs) node.add_input(name);
  for (const std::string& name : outputs) node.add_output(name);
  return node;
}

inline onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const std::string& name) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  return attribute;
}

/// As the attribute "body".
inline onnx::GraphProto& add_subgraph(onnx::NodeProto& node, const Names& inputs, const Names& outputs) {
  onnx::GraphProto& graph = *add_attribute(node, "body").mutable_g();
  for (const std::string& name : inputs) graph.add_input()->set_name(name);
  for (const std::string& name : outputs) graph.add_output()->set_name(name);
  return graph;
}

inline std::string names_of(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
  Names names;
  for (const onnx::ValueInfoProto& value : values) names.push_back(value.name());
  return joined(names);
}

/// `y = Op(x) axis=1 body={in -> out: ...}; z = ...`
inline std::string listing(const onnx::GraphProto& graph) {
  Names lines;
  for (const onnx::NodeProto& node : graph.node()) {
    std::string line =
        fmt::format("{} = {}({})", joined(node.output()), node.op_type(), joined(node.input()));
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      const onnx::GraphProto& body = attribute.g();
      line += attribute.has_g() ? fmt::format(" {}={{{} -> {}: {}}}", attribute.name(),
                                              names_of(body.input()), names_of(body.output()), listing(body))
                                : fmt::format(" {}={}", attribute.name(), attribute.i());
    }
    lines.push_back(line);
  }
  return joined(lines, "; ");
}

}  // namespace primfuse
