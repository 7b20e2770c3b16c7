#include "frontends/paddle/arrays.h"

#include <map>

#include "decomp/rules.h"

namespace primfuse::paddle {
namespace {

const std::map<std::string_view, size_t> operand_counts = {{"array_length", 1},    {"array_read", 2},
                                                           {"array_to_tensor", 1}, {"array_write_", 3},
                                                           {"create_array", 0},    {"slice_array_dense", 2}};

template <typename T>
T attribute_of(Graph& graph, const Op& op, const char* name) {
  return glue::unpack<T>(graph, {name, op.attribute(name) ? *op.attribute(name) : ArgValue()});
}

}  // namespace

bool is_array_op(const Op& op) { return op.is_paddles_own && operand_counts.contains(op.name); }

ModelValues call_array_op(Graph& graph, const Op& op, const ModelValues& operands) {
  if (operands.size() != operand_counts.at(op.name))
    fail("needs {} operands, got {}", operand_counts.at(op.name), operands.size());
  if (op.name == "create_array") return {Sequence{}};
  const Sequence& array = sequence_in(operands[0]);
  if (op.name == "array_length") return {call_in(graph, "full", Shape{}, length_of(array), DType::i64)};
  if (op.name == "array_write_") return {written(array, tensor_in(operands[1]), tensor_in(operands[2]))};
  if (op.name != "array_to_tensor") return {item_at(array, tensor_in(operands[1]))};
  const auto axis = attribute_of<int64_t>(graph, op, "axis");
  return {joined_items(array, axis, attribute_of<bool>(graph, op, "use_stack"))};
}

}  // namespace primfuse::paddle
