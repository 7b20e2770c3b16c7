#include "frontends/text/interpreter.h"

#include <algorithm>
#include <array>

#include "frontends/text/builtins.h"
#include "frontends/text/parts.h"
#include "frontends/text/spelling.h"
#include "ir/found_dims.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse::text {
namespace {

using Kind = Expression::Kind;

template <typename T>
bool holds_type(std::string_view parameter_type) {
  return parameter_type.find(glue::Unpack<T>::name()) != std::string_view::npos;
}

}  // namespace

Interpreter::Interpreter(const Func& func, Graph& graph, const Rules& rules)
    : func_(func), graph_(graph), rules_(rules), caller_(graph.constraints().origin()) {
  if (!caller_.empty()) caller_ += ": ";
}

void Interpreter::define_dim(const std::string& name, const Dim& value) { dims_.emplace(name, value); }

void Interpreter::define(const std::string& name, Value value) {
  if (dims_.contains(name)) fail("{} names a dim, so it cannot name a value", quoted_if_needed(name));
  // Lists of named lists could double in size with each statement.
  if (std::ranges::any_of(value.items, [](const Value& item) { return item.held.as<ArgValue::List>(); })) {
    fail("a list of lists cannot be given a name");
  }
  values_.insert_or_assign(name, std::move(value));
}

TensorType Interpreter::declared_type(const Parameter& parameter) {
  TensorType type{parameter.dtype, {}};
  for (const Expression& extent : parameter.shape) type.shape.push_back(evaluate_dim(extent));
  return type;
}

Tensors Interpreter::run() {
  execute(func_.body);
  Tensors results;
  for (const PortName& result : func_.results) {
    results.push_back(at(result.place, "", [&] {
      if (!knows(result.local)) fail("the output {} is never assigned", quoted_if_needed(result.local));
      return as_tensor(graph_, result.label, look_up({Kind::word, result.place, result.local}, ""));
    }));
  }
  return results;
}

void Interpreter::execute(const std::vector<Statement>& statements) {
  for (const Statement& statement : statements)
    std::visit([&](const auto& typed) { execute(typed); }, statement.action);
}

void Interpreter::assign(const std::vector<std::string>& names, const std::vector<Value>& results) {
  if (names.size() > results.size())
    fail("{} names need as many results, got {}", names.size(), results.size());
  for (size_t i = 0; i < names.size(); ++i) define(names[i], results[i]);
}

void Interpreter::execute(const Assignment& assignment) {
  const Expression& value = assignment.value;
  const bool is_dim = value.kind == Kind::call && value.text == to_text(Atom::Kind::formula);
  const FoundDimName naming(graph_, assignment.names[0] + (is_dim ? "" : "_size"));
  std::vector<Value> results = evaluate_all(value);
  if (value.kind == Kind::list && assignment.names.size() == value.items.size() && value.items.size() > 1)
    results = std::vector(results[0].items);
  at(value.place, value.kind == Kind::call ? value.text : "", [&] { assign(assignment.names, results); });
}

void Interpreter::execute(const PartAssignment& assignment) {
  const Expression& name = assignment.part.items[0];
  const Value value = evaluate(assignment.value);
  at(assignment.part.place, "[]", [&] {
    const Tensor whole = evaluate_tensor(name, name.text);
    define(name.text, {with_part(whole, subscripts_of(assignment.part), value)});
  });
}

Tensor Interpreter::evaluate_tensor(const Expression& expression, const std::string& role) {
  return as_tensor(graph_, role, evaluate(expression));
}

Tensors Interpreter::run_block(const Block& block, const std::function<void()>& bind) {
  std::map<std::string, Value> outer = values_;
  bind();
  execute(block.statements);
  Tensors results;
  for (const Expression& value : block.yields) results.push_back(evaluate_tensor(value, "yield"));
  values_ = std::move(outer);
  return results;
}

void Interpreter::execute(const Conditional& conditional) {
  const FoundDimName naming(graph_, conditional.names[0] + "_size");
  at(conditional.condition.place, "if", [&] {
    const auto branch = [&](const Block& block) { return [&] { return run_block(block, [] {}); }; };
    const Tensors results = if_else(evaluate_tensor(conditional.condition, "the condition"),
                                    branch(conditional.then), branch(conditional.otherwise));
    assign(conditional.names, {results.begin(), results.end()});
  });
}

void Interpreter::execute(const Repetition& repetition) {
  const FoundDimName naming(graph_, repetition.names[0] + "_size");
  at(repetition.place, "for", [&] {
    LoopControl control{std::nullopt, repetition.condition, repetition.reversed};
    if (repetition.trips)
      control.trips = glue::unpack<Dim>(graph_, {"the count", evaluate(*repetition.trips).held});
    Tensors initial;
    Tensors sliced;
    for (const auto& [name, value] : repetition.carried) initial.push_back(evaluate_tensor(value, name));
    for (const auto& [name, value] : repetition.sliced) sliced.push_back(evaluate_tensor(value, name));
    const Tensors results = loop(graph_, control, initial, sliced, [&](const Iteration& now) {
      return run_block(repetition.body, [&] {
        define(repetition.index, {now.index});
        for (size_t i = 0; i < initial.size(); ++i) define(repetition.carried[i].name, {now.carried[i]});
        for (size_t i = 0; i < sliced.size(); ++i) define(repetition.sliced[i].name, {now.slices[i]});
      });
    });
    assign(repetition.names, {results.begin(), results.end()});
  });
}

void Interpreter::execute(const Requirement& requirement) {
  at(requirement.a.place, "require", [&] {
    const Constraint written{requirement.kind, evaluate_dim(requirement.a), evaluate_dim(requirement.b)};
    const auto record = [&] {
      graph_.constraints().require(written.kind, written.a, written.b, [&] {
        return requirement.message.value_or(fmt::format("needs {}", written));
      });
    };
    // A message is kept as it stands, so that a printed constraint still says where it first arose.
    requirement.message ? graph_.with_origin("", record) : record();
  });
}

Value Interpreter::evaluate(const Expression& expression, std::string_view type) {
  switch (expression.kind) {
    case Kind::none: return {};
    case Kind::number: return {expression.number};
    case Kind::word:
    case Kind::quoted: return look_up(expression, type);
    case Kind::unary:
      return operate(expression.place, expression.text, {{"", evaluate(expression.items[0])}});
    case Kind::subscript: return part_of(expression);
    case Kind::span:
    case Kind::ellipsis: unreachable("only a subscript has these");
    case Kind::chain: return chain(expression);
    case Kind::call: return call(expression).front();
    case Kind::constant:
      return {at(expression.place, "load", [&] { return prim::constant(graph_, *expression.array); })};
    case Kind::list: break;
  }
  std::vector<Value> items;
  for (const Expression& item : expression.items) items.push_back(evaluate(item, type));
  return Value::list(std::move(items));
}

std::vector<Value> Interpreter::evaluate_all(const Expression& expression) {
  return expression.kind == Kind::call ? call(expression) : std::vector{evaluate(expression)};
}

Dim Interpreter::evaluate_dim(const Expression& expression) {
  const ArgValue value = evaluate(expression).held;
  const std::optional<Dim> dim = as_dim(value);
  if (!dim) fail("needs an integer or a dim, got {}", value);
  return *dim;
}

Value Interpreter::look_up(const Expression& name, std::string_view type) {
  const bool quoted = name.kind == Kind::quoted;
  const std::optional<DType> dtype = quoted ? std::nullopt : dtype_named(name.text);
  if (quoted && holds_type<std::string>(type)) return {name.text};
  if (dtype && holds_type<DType>(type)) return {*dtype};
  if (const auto value = values_.find(name.text); value != values_.end()) return value->second;
  if (dims_.contains(name.text)) return {graph_.constraints().canonical(dim(name.text))};
  if (quoted) return {name.text};
  if (dtype) return {*dtype};

  std::vector<std::string> known;
  for (const auto& [value_name, value] : values_) known.push_back(value_name);
  for (const auto& [dim_name, value] : dims_) known.push_back(dim_name);
  const std::string hint = suggestion(name.text, known);
  return at(name.place, "", [&]() -> Value { fail("no value or dim is called {}{}", name.text, hint); });
}

std::vector<Value> Interpreter::call(const Expression& call) {
  const Rule* rule = find_op(rules_, call.text);
  std::vector<NamedValue> arguments;
  for (const Expression& item : call.items) {
    arguments.push_back({item.label, evaluate(item, parameter_type(rule, item.label, arguments.size()))});
  }
  return at(call.place, call.text, [&] { return call_op(graph_, rules_, call.text, arguments, false); });
}

std::vector<Subscript> Interpreter::subscripts_of(const Expression& subscript) {
  std::vector<Subscript> items;
  for (const Expression& item : std::span(subscript.items).subspan(1)) {
    items.push_back(at(item.place, "[]", [&]() -> Subscript {
      if (item.kind == Kind::ellipsis) return ellipsis;
      if (item.kind != Kind::span) return as_index(graph_, evaluate(item));
      const std::array bounds = {evaluate(item.items[0]), evaluate(item.items[1]), evaluate(item.items[2])};
      return as_span(graph_, bounds[0], bounds[1], bounds[2]);
    }));
  }
  return items;
}

Value Interpreter::part_of(const Expression& expression) {
  const Value whole = evaluate(expression.items[0]);
  const std::vector<Subscript> items = subscripts_of(expression);
  return at(expression.place, "[]", [&] { return text::part_of(graph_, whole, items); });
}

Value Interpreter::operate(Place place, const std::string& op, const std::vector<NamedValue>& operands) {
  return at(place, op, [&] { return call_op(graph_, rules_, op, operands, true).front(); });
}

Value Interpreter::chain(const Expression& chain) {
  Value total = evaluate(chain.items[0]);
  for (const Expression& item : std::span(chain.items).subspan(1))
    total = operate(item.label_place, item.label, {{"", total}, {"", evaluate(item)}});
  return total;
}

}  // namespace primfuse::text
