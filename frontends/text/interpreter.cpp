#include "frontends/text/interpreter.h"

#include <algorithm>

#include "frontends/text/builtins.h"
#include "frontends/text/spelling.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse::text {
namespace {

using Kind = Expression::Kind;

std::string_view parameter_type(const Rule* rule, const std::string& label, size_t position) {
  if (!rule) return "";
  const auto& all = rule->parameters;
  if (!label.empty()) position = std::ranges::find(all, label, &Rule::Parameter::name) - all.begin();
  return position < all.size() ? std::string_view(all[position].type) : "";
}

template <typename T>
bool holds_type(std::string_view parameter_type) {
  return parameter_type.find(glue::Unpack<T>::name()) != std::string_view::npos;
}

/// `function` over two or more arguments, if all are unnamed dims.
std::optional<Dim> fold_dims(DimFunction function, const std::vector<Arg>& arguments) {
  if (!function || arguments.size() < 2) return std::nullopt;
  std::optional<Dim> total;
  for (const auto& [name, value] : arguments) {
    const auto dim = as_dim(value);
    if (!dim || !name.empty()) return std::nullopt;
    total = total ? function(*total, *dim) : *dim;
  }
  return total;
}

/// `dim(x)`
Dim known_dim(const std::vector<Arg>& arguments) {
  if (arguments.size() != 1 || !arguments[0].name.empty()) fail("takes one unnamed argument");
  const ArgValue& value = arguments[0].value;
  if (const auto dim = as_dim(value)) return *dim;
  const auto* x = value.as<Tensor>();
  if (!x || element_count(x->shape()) != 1) fail("needs a tensor of one element, got {}", value);
  const Facts& facts = x->node().facts;
  if (facts.formulas && facts.provisos.empty()) return facts.formulas->front().truncated();
  const auto sizes = prim::cast(*x, DType::i64).sizes();
  if (!sizes) fail("needs a value that follows from the dims, got {}", value);
  return sizes->front();
}

}  // namespace

Interpreter::Interpreter(const Func& func, Graph& graph, const Rules& rules)
    : func_(func), graph_(graph), rules_(rules), caller_(graph.constraints().origin()) {
  if (!caller_.empty()) caller_ += ": ";
}

void Interpreter::define_dim(const std::string& name, const Dim& value) { dims_.emplace(name, value); }

void Interpreter::define(const std::string& name, ArgValue value) {
  if (dims_.contains(name)) fail("{} names a dim, so it cannot name a value", quoted_if_needed(name));
  // Lists of named lists could double in size with each statement.
  const auto* items = value.as<ArgValue::List>();
  if (items && std::ranges::any_of(*items, [](const ArgValue& item) { return item.as<ArgValue::List>(); })) {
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
    results.push_back(at(result.line, "", [&] {
      if (!knows(result.local)) fail("the output {} is never assigned", quoted_if_needed(result.local));
      const ArgValue value = look_up({Kind::word, result.line, result.local}, "");
      return glue::unpack<Tensor>(graph_, {result.label, value});
    }));
  }
  return results;
}

void Interpreter::execute(const std::vector<Statement>& statements) {
  for (const Statement& statement : statements)
    std::visit([&](const auto& typed) { execute(typed); }, statement.action);
}

void Interpreter::assign(const std::vector<std::string>& names, const ArgValue::List& results) {
  if (names.size() > results.size())
    fail("{} names need as many results, got {}", names.size(), results.size());
  for (size_t i = 0; i < names.size(); ++i) define(names[i], results[i]);
}

void Interpreter::execute(const Assignment& assignment) {
  const Expression& value = assignment.value;
  const ArgValue::List results = evaluate_all(value);
  at(value.line, value.kind == Kind::call ? value.text : "", [&] { assign(assignment.names, results); });
}

Tensor Interpreter::evaluate_tensor(const Expression& expression, const std::string& role) {
  return glue::unpack<Tensor>(graph_, {role, evaluate(expression)});
}

Tensors Interpreter::run_block(const Block& block, const std::function<void()>& bind) {
  std::map<std::string, ArgValue> outer = values_;
  bind();
  execute(block.statements);
  Tensors results;
  for (const Expression& value : block.yields) results.push_back(evaluate_tensor(value, "yield"));
  values_ = std::move(outer);
  return results;
}

void Interpreter::execute(const Conditional& conditional) {
  at(conditional.condition.line, "if", [&] {
    const auto branch = [&](const Block& block) { return [&] { return run_block(block, [] {}); }; };
    const Tensors results = if_else(evaluate_tensor(conditional.condition, "the condition"),
                                    branch(conditional.then), branch(conditional.otherwise));
    assign(conditional.names, {results.begin(), results.end()});
  });
}

void Interpreter::execute(const Repetition& repetition) {
  at(repetition.line, "for", [&] {
    LoopControl control{std::nullopt, repetition.condition, repetition.reversed};
    if (repetition.trips) control.trips = evaluate_dim(*repetition.trips);
    Tensors initial;
    Tensors sliced;
    for (const auto& [name, value] : repetition.carried) initial.push_back(evaluate_tensor(value, name));
    for (const auto& [name, value] : repetition.sliced) sliced.push_back(evaluate_tensor(value, name));
    const Tensors results = loop(graph_, control, initial, sliced, [&](const Iteration& now) {
      return run_block(repetition.body, [&] {
        define(repetition.index, now.index);
        for (size_t i = 0; i < initial.size(); ++i) define(repetition.carried[i].name, now.carried[i]);
        for (size_t i = 0; i < sliced.size(); ++i) define(repetition.sliced[i].name, now.slices[i]);
      });
    });
    assign(repetition.names, {results.begin(), results.end()});
  });
}

void Interpreter::execute(const Requirement& requirement) {
  at(requirement.a.line, "require", [&] {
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

ArgValue Interpreter::evaluate(const Expression& expression, std::string_view type) {
  switch (expression.kind) {
    case Kind::none: return {};
    case Kind::number: return expression.number;
    case Kind::word:
    case Kind::quoted: return look_up(expression, type);
    case Kind::negation: return negation(expression);
    case Kind::chain: return chain(expression);
    case Kind::call: return call(expression).front();
    case Kind::constant:
      return at(expression.line, "load", [&] { return prim::constant(graph_, *expression.array); });
    case Kind::list: break;
  }
  ArgValue::List items;
  for (const Expression& item : expression.items) items.push_back(evaluate(item, type));
  return items;
}

ArgValue::List Interpreter::evaluate_all(const Expression& expression) {
  return expression.kind == Kind::call ? call(expression) : ArgValue::List(1, evaluate(expression));
}

Dim Interpreter::evaluate_dim(const Expression& expression) {
  const ArgValue value = evaluate(expression);
  const std::optional<Dim> dim = as_dim(value);
  if (!dim) fail("needs an integer or a dim, got {}", value);
  return *dim;
}

ArgValue Interpreter::look_up(const Expression& name, std::string_view type) {
  const bool quoted = name.kind == Kind::quoted;
  const std::optional<DType> dtype = quoted ? std::nullopt : dtype_named(name.text);
  if (quoted && holds_type<std::string>(type)) return name.text;
  if (dtype && holds_type<DType>(type)) return *dtype;
  if (const auto value = values_.find(name.text); value != values_.end()) return value->second;
  if (dims_.contains(name.text)) return graph_.constraints().canonical(dim(name.text));
  if (quoted) return name.text;
  if (dtype) return *dtype;

  std::vector<std::string> known;
  for (const auto& [value_name, value] : values_) known.push_back(value_name);
  for (const auto& [dim_name, value] : dims_) known.push_back(dim_name);
  throw Error(caller_ + location(func_.file, name.line),
              fmt::format("no value or dim is called {}{}", name.text, suggestion(name.text, known)));
}

ArgValue::List Interpreter::call(const Expression& call) {
  const Rule* builtin = builtin_ops().find(call.text);
  const Rule* rule = builtin ? builtin : rules_.find(call.text);
  std::vector<Arg> arguments;
  for (const Expression& item : call.items) {
    arguments.push_back({item.label, evaluate(item, parameter_type(rule, item.label, arguments.size()))});
  }
  return at(call.line, call.text, [&] {
    if (const auto dim = fold_dims(dim_function(call.text), arguments)) return ArgValue::List(1, *dim);
    if (call.text == to_text(Atom::Kind::formula)) return ArgValue::List(1, known_dim(arguments));
    if (!rule) fail("needs two or more integers or dims");
    const Graph::Results results = builtin ? builtin->body(graph_, rules_, builtin->bind(arguments))
                                           : rules_.call(graph_, call.text, arguments);
    if (results.empty()) fail("gave no result");
    return ArgValue::List(results.begin(), results.end());
  });
}

ArgValue Interpreter::first_result(std::string_view op, const std::vector<Arg>& arguments) {
  return rules_.call(graph_, op, arguments).at(0);
}

ArgValue Interpreter::negation(const Expression& negation) {
  const ArgValue operand = evaluate(negation.items[0]);
  return at(negation.line, "neg", [&] {
    const std::optional<ArgValue> now = negate_now(operand);
    return now ? *now : first_result("neg", {{"", operand}});
  });
}

ArgValue Interpreter::chain(const Expression& chain) {
  ArgValue total = evaluate(chain.items[0]);
  for (const Expression& item : std::span(chain.items).subspan(1)) {
    const ArgValue next = evaluate(item);
    total = at(item.line, item.label, [&] {
      const std::optional<ArgValue> now = compute_now(item.label, total, next);
      return now ? *now : first_result(item.label, {{"", total}, {"", next}});
    });
  }
  return total;
}

}  // namespace primfuse::text
