#include "frontends/paddle/ops.h"

#include <algorithm>
#include <set>

#include "decomp/elementwise/elementwise.h"
#include "frontends/paddle/paddle.h"

namespace primfuse {
namespace paddle {
namespace {

/// The standard rules that take every attribute that bears on the result of Paddle's op.
// clang-format off
constexpr std::string_view same_as_rules[] = {
    "abs", "add", "add_n", "addmm", "any", "baddbmm", "batch_norm", "bce_loss", "bitwise_and", "bitwise_not",
    "bitwise_or", "bitwise_xor", "bmm", "cast", "ceil", "clip", "concat", "cos", "diag", "divide", "dropout",
    "elementwise_pow", "elu", "embedding", "equal", "erf", "exp", "expand", "expm1", "eye", "flatten", "floor",
    "floor_divide", "full_like", "gelu", "greater_equal", "greater_than", "group_norm", "hardsigmoid",
    "hardswish", "heaviside", "huber_loss", "index_sample", "index_select", "instance_norm", "isinf", "isnan",
    "kldiv_loss", "layer_norm", "leaky_relu", "lerp", "less_equal", "less_than", "log", "log1p", "log_loss",
    "log_softmax", "logical_and", "logical_not", "logical_or", "logical_xor", "matmul", "max", "maximum",
    "mean", "mean_all", "meshgrid", "min", "minimum", "multiply", "not_equal", "numel", "one_hot", "p_norm",
    "pow", "reciprocal", "relu", "relu6", "remainder", "reshape", "rsqrt", "sigmoid",
    "sigmoid_cross_entropy_with_logits", "sign", "silu", "sin", "softmax", "softplus", "softsign", "split",
    "split_with_num", "sqrt", "square", "squared_l2_norm", "squeeze", "stack", "subtract", "sum", "swiglu",
    "swish", "tanh", "transpose", "unbind", "unsqueeze", "unstack", "where"};
// clang-format on

const Rules& translations() {
  static const Rules all = [] {
    Rules ops;
    add_activation_ops(ops);
    add_arithmetic_ops(ops);
    add_creation_ops(ops);
    add_indexing_ops(ops);
    add_interpolation_ops(ops);
    add_recurrent_op(ops);
    add_spatial_ops(ops);
    return ops;
  }();
  return all;
}

struct Meaning {
  const Rule* rule = nullptr;
  bool is_composite = true;
};

Meaning meaning_of(const std::string& name, const Rules& rules) {
  if (const Rule* own = users_rule(rules, name)) return {own};
  if (const Rule* translation = translations().find(name)) return {translation, false};
  if (std::ranges::count(same_as_rules, name) != 0) return {rules.find(name)};
  const bool in_place = name.ends_with('_') && !name.ends_with("__");
  return in_place ? meaning_of(name.substr(0, name.size() - 1), rules) : Meaning{};
}

/// A count or an axis that arrives as an operand may be a real tensor, and a list of them a list of vectors.
ArgValue as_parameter(const ArgValue& operand, const Rule::Parameter& parameter) {
  const auto* tensor = operand.as<Tensor>();
  const bool counts = parameter.type.starts_with("int") || parameter.type.starts_with("dim");
  return tensor && counts && is_real(tensor->dtype()) ? cast(*tensor, DType::i64) : operand;
}

std::vector<Arg> arguments_for(const Rule& rule, const Op& op, const ArgValue::List& operands) {
  std::vector<Arg> arguments;
  auto next = operands.begin();
  for (const Rule::Parameter& parameter : rule.parameters) {
    if (const ArgValue* attribute = op.attribute(parameter.name)) {
      arguments.push_back({parameter.name, *attribute});
    } else if (next != operands.end()) {
      arguments.push_back({parameter.name, as_parameter(*next++, parameter)});
    }
  }
  if (std::any_of(next, operands.end(), [](const ArgValue& extra) { return !extra.as<ArgValue::None>(); }))
    fail("has {} operands, too many for {}", operands.size(), rule.signature());
  return arguments;
}

}  // namespace

bool is_importable(const std::string& name, const Rules& rules) { return meaning_of(name, rules).rule; }

Graph::Results call_op(Graph& graph, const Rules& rules, const Op& op, const ArgValue::List& operands) {
  const auto [rule, is_composite] = meaning_of(op.name, rules);
  const std::vector<Arg> arguments = arguments_for(*rule, op, operands);
  return is_composite ? rules.call(graph, rule->name, arguments)
                      : rule->body(graph, rules, rule->bind(arguments));
}

void require_choice(std::string_view role, const std::string& value,
                    std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, value) == 0)
    fail("{} must be {}, got {}", role, joined(choices, " or "), quoted_text(value));
}

}  // namespace paddle

std::vector<std::string> importable_paddle_ops() {
  std::set<std::string> names(std::begin(paddle::same_as_rules), std::end(paddle::same_as_rules));
  for (const Rule* rule : paddle::translations().list()) names.insert(rule->name);
  names.insert({"if", "while"});
  return {names.begin(), names.end()};
}

}  // namespace primfuse
