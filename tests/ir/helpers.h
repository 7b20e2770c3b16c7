#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <vector>

#include "ir/evaluate.h"
#include "ir/prim.h"

// Shorthand for the tests of graphs, which run them with the compile-time evaluator.

/// Expects an Error whose message contains `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<primfuse::Error>(testing::HasSubstr(text)))

namespace primfuse {

inline std::ostream& operator<<(std::ostream& out, const Dim& dim) { return out << to_text(dim); }
inline std::ostream& operator<<(std::ostream& out, const TensorType& type) { return out << to_text(type); }

using Reals = std::vector<double>;

inline Array array_of(DType dtype, const Ints& shape, const Reals& values) {
  std::vector<Scalar> scalars;
  for (const double value : values) scalars.push_back(Scalar::real(value));
  return Array::of(dtype, shape, scalars);
}

inline Reals elements(const Array& array) {
  Reals values;
  for (int64_t i = 0; i < array.size(); ++i) values.push_back(array.at(i).as_real());
  return values;
}

inline Reals elements(const Tensor& tensor) { return elements(constant_value(tensor).value()); }

/// The outputs of a graph of primitives, each of whose free dims stands alone as some input's extent.
/// Throws Error if the inputs break one of its constraints.
inline std::vector<Array> evaluate_graph(const Graph& graph, const std::vector<Array>& inputs) {
  Bindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i) bindings.constants.emplace(graph.inputs()[i].name, inputs[i]);
  Graph bound("bound", bindings);
  std::map<NodeId, Tensor> copies;
  for (const Port& port : graph.inputs()) copies.emplace(port.node, bound.input(port.name, port.type));
  for (const Constraint& check : graph.constraints().checks()) {
    bound.constraints().require(check.kind, check.a, check.b, [&] { return check.message; });
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    Tensors operands;
    for (const NodeId operand : graph[id].operands) operands.push_back(copies.at(operand));
    if (!graph[id].is<Input>()) copies.emplace(id, bound.add(graph[id].op, operands));
  }
  std::vector<Array> outputs;
  for (const Port& port : graph.outputs()) outputs.push_back(constant_value(copies.at(port.node)).value());
  return outputs;
}

/// The live ops of a graph in order, inputs and results aside, between spaces.
inline std::string op_names(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<std::string_view> names;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (live[id] && !graph[id].is<Input>() && !graph[id].is<Result>()) names.push_back(name_of(graph[id].op));
  }
  return joined(names, " ");
}

/// A fixture with a graph and two dynamic dims.
class GraphTest : public testing::Test {
 protected:
  Tensor input(const Shape& shape, DType dtype = DType::f32) {
    return graph.input(fmt::format("x{}", input_count++), {dtype, shape});
  }
  Tensor constant(const Ints& shape, const Reals& values, DType dtype = DType::f32) {
    return prim::constant(graph, array_of(dtype, shape, values));
  }
  Tensor vector(const Reals& values, DType dtype = DType::f32) {
    return constant({std::ssize(values)}, values, dtype);
  }

  /// The recorded constraints, between semicolons.
  std::string checks() const { return joined(graph.constraints().checks(), "; "); }

  int input_count = 0;
  Graph graph;
  Dim n = graph.dim("n");
  Dim m = graph.dim("m");
};

}  // namespace primfuse
