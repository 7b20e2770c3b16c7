#include "tests/schedules/interpret.h"

#include <random>

#include "ir/evaluate.h"

namespace primfuse {
namespace {

Shape at(Shape shape, const DimValues& dims) {
  for (Dim& dim : shape) dim = evaluate(dim, dims);
  return shape;
}

using Arrays = std::vector<Array>;

/// The bytes of element `index` of the first axis.
std::span<std::byte> row_of(Array whole, int64_t index) {
  const size_t length = whole.bytes().size() / whole.shape()[0];
  return whole.bytes().subspan(index * length, length);
}

Arrays run_if(const If& op, const Arrays& operands, const DimValues& dims) {
  const auto middle = operands.begin() + 1 + std::ssize(op.then.graph->inputs());
  return operands[0].at(0).as_integer() ? interpret(*op.then.graph, {operands.begin() + 1, middle}, dims)
                                        : interpret(*op.otherwise.graph, {middle, operands.end()}, dims);
}

Arrays run_loop(const Loop& op, const Arrays& operands, const DimValues& dims) {
  const Graph& body = *op.body.graph;
  const int64_t trips = evaluate(op.control.trips.value_or(max_extent), dims);
  Arrays results(operands.begin(), operands.begin() + op.carried);
  for (const Port& port : std::span(body.outputs()).subspan(op.carried))
    results.emplace_back(port.type.dtype, *constant_values(at(concatenated({trips}, port.type.shape), dims)));
  for (int64_t step = 0; step < trips; ++step) {
    if (op.control.condition && !results[*op.control.condition].at(0).as_integer()) break;
    const int64_t index = op.control.reversed ? trips - 1 - step : step;
    Arrays inputs = concatenated({Array::of(DType::i64, {}, {{Scalar::integer(index)}})}, operands);
    std::copy_n(results.begin(), op.carried, inputs.begin() + 1);
    for (int i = op.carried; i < op.carried + op.sliced; ++i) {
      inputs[1 + i] =
          Array(operands[i].dtype(), {operands[i].shape().begin() + 1, operands[i].shape().end()});
      std::ranges::copy(row_of(operands[i], index), inputs[1 + i].bytes().begin());
    }
    const Arrays outputs = interpret(body, inputs, dims);
    std::copy_n(outputs.begin(), op.carried, results.begin());
    for (size_t i = op.carried; i < outputs.size(); ++i)
      std::ranges::copy(outputs[i].bytes(), row_of(results[i], index).begin());
  }
  return results;
}

}  // namespace

std::vector<Array> interpret(const Graph& graph, const std::vector<Array>& inputs, const DimValues& dims) {
  std::map<NodeId, Array> values;
  std::map<NodeId, Arrays> results;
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
    if (const auto* result = node.as<Result>()) {
      values.emplace(id, results.at(node.operands[0])[result->index]);
      continue;
    }
    std::vector<Array> operands;
    for (const NodeId operand : node.operands) operands.push_back(values.at(operand));
    if (const auto* branches = node.as<If>()) {
      results[id] = run_if(*branches, operands, dims);
    } else if (const auto* repeated = node.as<Loop>()) {
      results[id] = run_loop(*repeated, operands, dims);
    } else {
      values.emplace(id, evaluate(node.op, operands, {node.type.dtype, at(node.type.shape, dims)}).value());
    }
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
      if (port.name.starts_with("codes")) {
        array.bytes()[i] = static_cast<std::byte>(random());
        continue;
      }
      const double value = static_cast<double>(random()) / std::mt19937::max() * 4 - 2;
      array.set(i, Scalar::real(is_real(array.dtype()) ? value : std::round(value)));
    }
  }
  return inputs;
}

}  // namespace primfuse
