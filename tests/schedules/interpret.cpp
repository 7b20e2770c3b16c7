#include "tests/schedules/interpret.h"

#include <random>

#include "ir/evaluate.h"

namespace primfuse {
namespace {

Shape at(Shape shape, const DimValues& dims) {
  for (Dim& dim : shape) dim = evaluate(dim, dims);
  return shape;
}

}  // namespace

std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs, const DimValues& dims) {
  std::map<NodeId, Array> values;
  for (size_t i = 0; i < inputs.size(); ++i) values.emplace(graph.inputs()[i].node, inputs[i]);
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node node = graph[id];
    if (!live[id] || node.is<Input>()) continue;
    if (auto* slice = std::get_if<Slice>(&node.op)) slice->starts = at(slice->starts, dims);
    if (auto* pad = std::get_if<Pad>(&node.op)) pad->before = at(pad->before, dims);
    if (auto* full = std::get_if<Full>(&node.op)) {
      if (auto* dim = std::get_if<Dim>(&full->value)) *dim = evaluate(*dim, dims);
    }
    std::vector<Array> operands;
    for (const NodeId operand : node.operands) operands.push_back(values.at(operand));
    values.emplace(id, evaluate(node.op, operands, {node.type.dtype, at(node.type.shape, dims)}).value());
  }
  std::vector<Array> outputs;
  for (const Port& port : graph.outputs()) outputs.push_back(values.at(port.node));
  return outputs;
}

std::vector<Array> random_inputs(const Graph& graph, const DimValues& dims) {
  std::mt19937 random(1);
  std::vector<Array> inputs;
  for (const Port& port : graph.inputs()) {
    Array& array = inputs.emplace_back(port.type.dtype, *constant_values(at(port.type.shape, dims)));
    for (int64_t i = 0; i < array.size(); ++i) {
      const double value = static_cast<double>(random()) / std::mt19937::max() * 4 - 2;
      array.set(i, Scalar::real(is_real(array.dtype()) ? value : std::round(value)));
    }
  }
  return inputs;
}

}  // namespace primfuse
