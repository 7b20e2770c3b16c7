#include "frontends/paddle/ops.h"

#include <algorithm>

#include "decomp/decompose.h"
#include "frontends/paddle/paddle.h"
#include "frontends/paddle/quantization.h"

namespace primfuse::paddle {
namespace {

/// These ops have attributes that bear on the result, and that the standard rules of their names lack. Every
/// other rule takes all such attributes of its op, which tools/compare_paddle.py checks.
constexpr std::string_view beyond_their_rules[] = {"bitwise_left_shift", "bitwise_right_shift",
                                                   "logcumsumexp", "stft"};

/// Without the underscore of an op in place.
std::string plain_name(const std::string& name) {
  return name.ends_with('_') && !name.ends_with("__") ? name.substr(0, name.size() - 1) : name;
}

const Rule* own_rule(const std::string& name, const Rules& rules) {
  const Rule* own = users_rule(rules, name);
  return own ? own : users_rule(rules, plain_name(name));
}

bool passes_on(std::string_view name) { return std::ranges::count(passing_paddle_ops, name) != 0; }

/// A count or an axis that arrives as an operand may be a real tensor. A list of reals may come from other
/// rules, which hide its elements.
ArgValue as_parameter(const ArgValue& operand, const Rule::Parameter& parameter, const Rules& rules) {
  const auto* tensor = operand.as<Tensor>();
  if (!tensor || !is_real(tensor->dtype())) return operand;
  if (parameter.type.starts_with("int") || parameter.type.starts_with("dim"))
    return call("cast", *tensor, DType::i64);
  const auto value = parameter.type.starts_with("[real") ? decomposed_value(*tensor, rules) : std::nullopt;
  return value ? tensor->graph().add(Constant{*value}) : *tensor;
}

Graph::Results call_rule(Graph& graph, const Rules& rules, const Rule& rule,
                         const std::vector<Arg>& attributes, const ArgValue::List& operands) {
  std::vector<Arg> arguments;
  auto next = operands.begin();
  for (const Rule::Parameter& parameter : rule.parameters) {
    if (const auto found = std::ranges::find(attributes, parameter.name, &Arg::name);
        found != attributes.end()) {
      arguments.push_back(*found);
    } else if (next != operands.end()) {
      arguments.push_back({parameter.name, as_parameter(*next++, parameter, rules)});
    }
  }
  if (std::any_of(next, operands.end(), [](const ArgValue& extra) { return !extra.as<ArgValue::None>(); }))
    fail("has {} operands, too many for {}", operands.size(), rule.signature());
  return rules.call(graph, rule.name, arguments);
}

/// The op's attributes as a standard rule takes them.
std::vector<Arg> attributes_for(const Rule& rule, const Op& op) {
  std::vector<Arg> attributes = op.attributes;
  const ArgValue* dtype = op.attribute("dtype");
  for (auto& [name, value] : attributes) {
    if (name == "keepdims") name = "keepdim";
    // Paddle truncates the value of a `full` of integers, where the rule would refuse a fraction.
    if (rule.name == "full" && name == "value" && value.as<Scalar>() && dtype && dtype->as<DType>() &&
        !is_real(*dtype->as<DType>()))
      value = value.as<Scalar>()->cast(*dtype->as<DType>());
  }
  return attributes;
}

bool holds_reals(const ArgValue& operand) {
  return operand.as<Tensor>() && is_real(operand.as<Tensor>()->dtype());
}

/// The rule `arange` counts in integers.
Tensor arange_of_reals(Graph& graph, const ArgValue::List& operands, const ArgValue& dtype) {
  const auto wide = [&](size_t position) {
    return call("cast",
                call("reshape", glue::unpack<Tensor>(graph, {"a bound", operands[position]}), Shape{}),
                DType::f64);
  };
  const Tensor start = wide(0), end = wide(1), step = wide(2);
  const Tensor count =
      call("cast", call("ceil", call("divide", call("subtract", end, start), step)), DType::i64);
  return call("cast", call("add", start, call("multiply", call("arange", 0, count, 1, DType::f64), step)),
              dtype);
}

}  // namespace

bool is_importable(const Op& op, const Rules& rules) {
  const std::string name = plain_name(op.name);
  const bool is_standard =
      passes_on(name) || (rules.find(name) && std::ranges::count(beyond_their_rules, name) == 0);
  return own_rule(op.name, rules) || (op.is_paddles_own && is_standard);
}

Graph::Results call_op(Graph& graph, const Rules& rules, const Op& op, ArgValue::List operands) {
  if (const Rule* own = own_rule(op.name, rules))
    return call_rule(graph, rules, *own, op.attributes, operands);
  const std::string name = plain_name(op.name);
  if (passes_on(name))
    return {glue::unpack<Tensor>(graph, {"x", operands.empty() ? ArgValue() : operands[0]})};
  const Rule& rule = *rules.find(name);
  const std::vector<Arg> attributes = attributes_for(rule, op);

  // These ops have other conventions than the rules of their names.
  if (name == "quantize_linear" || name == "dequantize_linear")
    return {call_quantization_op(graph, op, operands)};
  if (op.name == "assign_value_") operands.clear();  // Its operand is only overwritten.
  if (name == "arange" && operands.size() == 3 && op.attribute("dtype") &&
      std::ranges::any_of(operands, holds_reals))
    return {arange_of_reals(graph, operands, *op.attribute("dtype"))};
  const Tensor* index = name == "gather" && operands.size() > 1 ? operands[1].as<Tensor>() : nullptr;
  if (index && index->rank() == 2 && index->dim(1) == 1) operands[1] = call("squeeze", *index, 1);
  Graph::Results results = call_rule(graph, rules, rule, attributes, operands);
  if (name == "shape") results[0] = call("cast", *results[0], DType::i32);
  if (name == "argsort") {  // Paddle's op gives the values first.
    const ArgValue* axis = op.attribute("axis");
    results.insert(results.begin(), call("take_along_axis", operands[0], *results[0], axis ? *axis : -1));
  }
  return results;
}

}  // namespace primfuse::paddle
