#include "decomp/rules.h"

#include <algorithm>

#include "decomp/families.h"

namespace primfuse {
namespace {

/// The value as a node stores it, with its tensors moved to `operands`.
Argument record(const ArgValue& value, Tensors& operands) {
  return std::visit(Overloaded{[](ArgValue::None) { return Argument{}; },
                               [&](const Tensor& tensor) {
                                 operands.push_back(tensor);
                                 return Argument{Argument::Operand{static_cast<int>(operands.size()) - 1}};
                               },
                               [&](const ArgValue::List& items) {
                                 Argument::List recorded;
                                 for (const ArgValue& item : items)
                                   recorded.push_back(record(item, operands));
                                 return Argument{recorded};
                               },
                               [](const auto& attribute) { return Argument{attribute}; }},
                    value.value);
}

ArgValue restore(const Argument& argument, std::span<const Tensor> operands) {
  return std::visit(
      Overloaded{[](Argument::None) { return ArgValue(); },
                 [&](Argument::Operand operand) { return ArgValue(operands[operand.position]); },
                 [&](const Argument::List& items) {
                   ArgValue::List restored;
                   for (const Argument& item : items) restored.push_back(restore(item, operands));
                   return ArgValue(restored);
                 },
                 [](const auto& attribute) { return ArgValue(attribute); }},
      argument.value);
}

Rules make_standard_rules() {
  Rules rules;
  for (const auto add :
       {add_activation_rules,    add_arithmetic_rules,   add_attention_rules,      add_block_format_rules,
        add_box_pooling_rules,   add_box_rules,          add_channel_norm_rules,   add_convolution_rules,
        add_coupling_rules,      add_dropout_rules,      add_elementwise_rules,    add_gradient_rules,
        add_grid_rules,          add_linalg_rules,       add_lookup_rules,         add_loss_rules,
        add_normalization_rules, add_ordered_rules,      add_packing_rules,        add_padding_rules,
        add_pooling_rules,       add_quantization_rules, add_random_rules,         add_rearrange_rules,
        add_recurrent_rules,     add_reduction_rules,    add_resampling_rules,     add_sampling_rules,
        add_scatter_rules,       add_selection_rules,    add_sequence_mixer_rules, add_shape_rules,
        add_signal_rules,        add_slice_rules,        add_small_real_rules,     add_suppression_rules,
        add_tree_rules,          add_trigonometry_rules, add_variant_rules,        add_window_rules}) {
    add(rules);
  }
  for (const Rule* plain : rules.list()) {
    Rule in_place = *plain;
    in_place.name += '_';
    rules.add(std::move(in_place));
  }
  return rules;
}

}  // namespace

const Rule::Parameter* Rule::parameter(std::string_view label) const {
  const auto found = std::ranges::find(parameters, label, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

std::vector<Arg> Rule::bind(const std::vector<Arg>& arguments) const {
  std::vector<std::optional<ArgValue>> values(parameters.size());
  bool named_seen = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& label = arguments[i].name;
    size_t position = i;
    if (label.empty()) {
      if (named_seen) fail("argument {} needs a name, as it follows a named one", i + 1);
      if (i >= parameters.size()) fail("got {} arguments, too many for {}", arguments.size(), signature());
    } else {
      named_seen = true;
      position = std::ranges::find(parameters, label, &Parameter::name) - parameters.begin();
      if (position == parameters.size()) fail("there is no argument {} in {}", label, signature());
      if (values[position]) fail("got the argument {} twice", label);
    }
    values[position] = arguments[i].value;
  }
  std::vector<Arg> bound;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<ArgValue>& value = values[i] ? values[i] : parameters[i].fallback;
    if (!value) fail("lacks the argument {} of {}", parameters[i].name, signature());
    bound.push_back({parameters[i].name, *value});
  }
  return bound;
}

std::string Rule::signature() const {
  std::vector<std::string> declared;
  for (const auto& [label, type, fallback] : parameters) {
    const bool shows_default = fallback && !fallback->as<ArgValue::None>();
    declared.push_back(fmt::format("{}: {}{}", label, type, shows_default ? " = " + to_text(*fallback) : ""));
  }
  return fmt::format("{}({}) -> {}", name, joined(declared), result_types);
}

void Rules::add(Rule rule) {
  const auto shared = std::make_shared<const Rule>(std::move(rule));
  rules_.insert_or_assign(shared->name, shared);
}

const Rule* Rules::find(std::string_view name) const {
  const auto found = rules_.find(name);
  return found == rules_.end() ? nullptr : found->second.get();
}

std::vector<const Rule*> Rules::list() const {
  std::vector<const Rule*> all;
  for (const auto& [name, rule] : rules_) all.push_back(rule.get());
  return all;
}

Graph::Results Rules::call(Graph& graph, std::string_view name, const std::vector<Arg>& arguments) const {
  const Rule* rule = find(name);
  if (!rule) fail("no rule is called {}", quoted_if_needed(name));
  const std::string& origin = graph.constraints().origin();
  return graph.with_origin(origin.empty() ? rule->name : origin, [&] {
    std::vector<Arg> bound = rule->bind(arguments);
    if (rule->settle) rule->settle(graph, bound);
    if (rule->reads_graph) return rule->body(graph, *this, bound);
    Composite node{rule->name, {}, {}};
    Tensors operands;
    for (const auto& [label, value] : bound) node.arguments.emplace_back(label, record(value, operands));
    return graph.add_composite(std::move(node), operands, [&] { return rule->body(graph, *this, bound); });
  });
}

const Rules& standard_rules() {
  static const Rules rules = make_standard_rules();
  return rules;
}

std::vector<Arg> arguments_of(const Composite& call, std::span<const Tensor> operands) {
  std::vector<Arg> arguments;
  for (const auto& [name, argument] : call.arguments)
    arguments.push_back({name, restore(argument, operands)});
  return arguments;
}

namespace glue {

Rule declare(std::string name, std::vector<Rule::Parameter> parameters, const std::vector<std::string>& types,
             std::string result_types, Rule::Body body) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i].type = types[i];
    if (types[i].ends_with('?') && !parameters[i].fallback) parameters[i].fallback = ArgValue();
  }
  return {std::move(name), std::move(parameters), std::move(result_types), std::move(body)};
}

Graph::Results call_standard(std::string_view name, const std::vector<Arg>& arguments) {
  Tensors tensors;
  for (const Arg& argument : arguments) record(argument.value, tensors);
  if (tensors.empty()) fail("{} got no tensor to tell its graph: use Rules::call", name);
  return standard_rules().call(tensors[0].graph(), name, arguments);
}

}  // namespace glue
}  // namespace primfuse
