#include "frontends/text/funcs.h"

#include <algorithm>
#include <memory>
#include <set>

#include "decomp/gradients/backward.h"
#include "frontends/text/interpreter.h"

namespace primfuse::text {
namespace {

bool is_name(const Expression& expression) {
  return expression.kind == Expression::Kind::word || expression.kind == Expression::Kind::quoted;
}

void collect_names(const std::vector<Expression>& expressions, std::set<std::string>& names) {
  for (const Expression& expression : expressions) {
    if (is_name(expression)) names.insert(expression.text);
    collect_names(expression.items, names);
  }
}

std::set<std::string> dim_names(const Func& func) {
  std::set<std::string> names;
  for (const Parameter& parameter : func.parameters) {
    collect_names(parameter.shape, names);
    if (parameter.kind == Parameter::Kind::dim) names.insert(parameter.name.local);
  }
  return names;
}

void check_header(const Func& func) {
  std::set<std::string> labels;
  std::set<std::string> locals;
  for (const Parameter& parameter : func.parameters) {
    const auto& [label, local, place] = parameter.name;
    const bool label_is_new = labels.insert(label).second;
    if (label_is_new && locals.insert(local).second) continue;
    func.text->reject(
        place, fmt::format("two inputs are called {}", quoted_if_needed(label_is_new ? local : label)));
  }
  const std::set<std::string> dims = dim_names(func);
  for (const DimBound& bound : func.bounds) {
    if (dims.contains(bound.dim)) continue;
    func.text->reject(bound.place, fmt::format("no input has a dim {}", quoted_if_needed(bound.dim)));
  }
}

/// The user's bindings, narrowed to the bounds that the func states.
Bindings within_bounds(Bindings bindings, const Func& func) {
  for (const auto& [dim, stated, place] : func.bounds) {
    Range& range = bindings.dims[dim];
    const Range both{std::max(range.low, stated.low), std::min(range.high, stated.high)};
    if (both.low > both.high) {
      func.text->reject(
          place, fmt::format("the dim {} must be in {}..{}, but is bound to {}..{}", quoted_if_needed(dim),
                             stated.low, stated.high, range.low, range.high));
    }
    range = both;
  }
  return bindings;
}

/// The tensors for the parameters that declare their types.
using TypedOperands = std::vector<std::pair<const Parameter*, Tensor>>;

/// Gives each dim the first extent that stands under its bare name.
void infer_dims(Interpreter& interpreter, const Func& func, const TypedOperands& operands) {
  for (const auto& [parameter, x] : operands) {
    if (x.dtype() != parameter->dtype || x.rank() != std::ssize(parameter->shape)) {
      fail("{} must be {} of rank {}, got {}", quoted_if_needed(parameter->name.label), parameter->dtype,
           parameter->shape.size(), x.type());
    }
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Expression& extent = parameter->shape[axis];
      if (is_name(extent)) interpreter.define_dim(extent.text, x.dim(axis));
    }
  }
  for (const std::string& name : dim_names(func)) {
    if (interpreter.knows(name)) continue;
    fail("the dim {} must stand alone as some input's extent, to be inferred", quoted_if_needed(name));
  }
}

/// To a gradient within the func, each parameter is a variable of its own, whatever the caller made it of.
Tensor as_parameter(const Func& func, Tensor x) {
  return std::ranges::count(func.callees, "grad", &Func::Callee::name) > 0 ? alias_of(x) : x;
}

Value value_of(const Func& func, const ArgValue& argument) {
  if (const auto* x = argument.as<Tensor>()) return {as_parameter(func, *x)};
  const auto* list = argument.as<ArgValue::List>();
  if (!list) return argument;
  std::vector<Value> items;
  for (const ArgValue& item : *list) items.push_back(value_of(func, item));
  return Value::list(std::move(items));
}

Graph::Results run_as_rule(const Func& func, Graph& graph, const Rules& rules,
                           std::span<const Arg> arguments) {
  Interpreter interpreter(func, graph, rules);
  TypedOperands operands;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = func.parameters[i];
    if (parameter.kind == Parameter::Kind::tensor)
      operands.emplace_back(&parameter, glue::unpack<Tensor>(graph, arguments[i]));
    if (parameter.kind == Parameter::Kind::dim)
      interpreter.define_dim(parameter.name.local, glue::unpack<Dim>(graph, arguments[i]));
  }
  infer_dims(interpreter, func, operands);
  for (const auto& [parameter, x] : operands) {
    const TensorType type = interpreter.declared_type(*parameter);
    for (int axis = 0; axis < type.rank(); ++axis) {
      graph.constraints().require_equal(type.shape[axis], x.dim(axis), "{} must be {}, got {}",
                                        quoted_if_needed(parameter->name.label), type, x.type());
    }
    interpreter.define(parameter->name.local, {as_parameter(func, x)});
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (func.parameters[i].kind == Parameter::Kind::any)
      interpreter.define(func.parameters[i].name.local, value_of(func, arguments[i].value));
  }
  for (const DimBound& bound : func.bounds) {
    const Dim& dim = interpreter.dim(bound.dim);
    const auto message = [&] {
      return fmt::format("the dim {} must be in {}..{}", quoted_if_needed(bound.dim), bound.range.low,
                         bound.range.high);
    };
    graph.constraints().require(Constraint::Kind::at_most, bound.range.low, dim, message);
    graph.constraints().require(Constraint::Kind::at_most, dim, bound.range.high, message);
  }
  const Tensors results = interpreter.run();
  return {results.begin(), results.end()};
}

struct FuncBody {
  std::shared_ptr<const Func> func;

  Graph::Results operator()(Graph& graph, const Rules& rules, std::span<const Arg> arguments) const {
    return run_as_rule(*func, graph, rules, arguments);
  }
};

/// A dim that cancels out of the inputs' types, as in `n - n`, has no value when the library runs.
void check_dims_are_supplied(Graph& graph, const std::set<std::string>& names) {
  const std::vector<Dim> supplied = graph.free_dims();
  for (const std::string& name : names) {
    const Dim dim = graph.dim(name);
    if (dim.constant() || std::ranges::count(supplied, dim) != 0) continue;
    fail("no input's extent depends on the dim {}: pin it with --dim", dim);
  }
}

}  // namespace

Graph func_as_graph(const Func& func, const Bindings& bindings, const Rules& rules) {
  check_header(func);
  Graph graph(func.name, within_bounds(bindings, func));
  Interpreter interpreter(func, graph, rules);
  const std::set<std::string> dims = dim_names(func);
  for (const std::string& name : dims) interpreter.define_dim(name, graph.dim(name));
  for (const Parameter& parameter : func.parameters) {
    const PortName& name = parameter.name;
    interpreter.at(name.place, "", [&] {
      if (parameter.kind == Parameter::Kind::any) {
        fail("the last func is the one that is compiled, so its input {0} needs a type, as in {0}: f32[n]",
             quoted_if_needed(name.label));
      }
      if (parameter.kind == Parameter::Kind::dim) {
        graph.input_dim(name.local);
      } else {
        interpreter.define(name.local, {graph.input(name.label, interpreter.declared_type(parameter))});
      }
    });
  }
  interpreter.at(func.place, "", [&] { check_dims_are_supplied(graph, dims); });
  const Tensors results = interpreter.run();
  for (size_t i = 0; i < results.size(); ++i) graph.output(func.results[i].label, results[i]);
  return graph;
}

Rule func_as_rule(Func func) {
  check_header(func);
  const std::string tensor = glue::Unpack<Tensor>::name();
  Rule rule{func.name, {}, joined(std::vector(func.results.size(), tensor)), {}, func.source};
  for (const Parameter& parameter : func.parameters) {
    Rule::Parameter& declared = rule.parameters.emplace_back("");
    declared.name = parameter.name.label;
    declared.type = parameter.kind == Parameter::Kind::any   ? any_type
                    : parameter.kind == Parameter::Kind::dim ? glue::Unpack<Dim>::name()
                                                             : tensor;
  }
  for (const Func::Callee& callee : func.callees) rule.callees.push_back(callee.name);
  rule.body = FuncBody{std::make_shared<const Func>(std::move(func))};
  return rule;
}

const Func* func_of(const Rule& rule) {
  const auto* body = rule.body.target<FuncBody>();
  return body ? body->func.get() : nullptr;
}

}  // namespace primfuse::text
