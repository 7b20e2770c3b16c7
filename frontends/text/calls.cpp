#include "frontends/text/calls.h"

#include <algorithm>

#include "frontends/text/builtins.h"
#include "frontends/text/funcs.h"
#include "ir/evaluate.h"
#include "ir/found_dims.h"
#include "ir/prim.h"

namespace primfuse::text {
namespace {

using Arguments = std::vector<NamedValue>;

/// How untyped operands get their dtypes.
enum class Typing {
  meet,  ///< From the operands beside them.
  real,  ///< All are f64, for an op such as sqrt that has only integers.
  own,   ///< For an op that takes different dtypes, such as a bitcast.
};

/// One call of an op.
class Call {
 public:
  Call(Graph& graph, const Rules& rules, const Rule& rule, const Arguments& arguments)
      : graph_(graph), rules_(rules), rule_(rule) {
    for (const auto& [name, value] : arguments) written_.push_back({name, value.held});
    for (const auto& [name, value] : rule.bind(written_)) {
      if (value.as<DType>()) result_dtype_ = *value.as<DType>();
    }
    for (size_t i = 0; i < arguments.size(); ++i) add_operands(i, arguments[i]);
    is_alone_ = !result_dtype_ && !func_of(rule) && !operands_.empty() &&
                std::ranges::all_of(operands_, [](const Operand& x) { return x.value->is_untyped(); });
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string& type = rule.parameters[parameter_position(rule, arguments[i].name, i)].type;
      const bool beside_reals = result_dtype_ ? is_real(*result_dtype_) : has_reals_ || real_tensor_;
      if (type == any_type || type.find("real") != type.npos ||
          (beside_reals && type.find("number") != type.npos && !type.starts_with("Tensor")))
        arguments[i].value.require_exact();
    }
  }

  std::vector<Value> run() const {
    std::vector<Arg> arguments = typed(Typing::meet);
    if (std::ranges::none_of(operands_, [&](const Operand& x) { return needs_dtype(x); }))
      return results(arguments);
    try {
      return results_or_nothing(arguments);
    } catch (const Error& first) {
      arguments = typed(is_alone_ ? Typing::real : Typing::own);
      try {
        return results_or_nothing(arguments);
      } catch (const Error&) {
        throw Error(first);
      }
    }
  }

 private:
  /// An argument that stands for a tensor, or one item of an argument that stands for several.
  struct Operand {
    const Value* value;
    size_t argument, parameter;
    std::optional<size_t> item;
  };

  void add_operands(size_t argument, const NamedValue& named) {
    const size_t parameter = parameter_position(rule_, named.name, argument);
    const std::string& type = rule_.parameters[parameter].type;
    if (type.starts_with("[Tensor") && named.value.held.as<ArgValue::List>()) {
      for (size_t i = 0; i < named.value.items.size(); ++i)
        add_operand({&named.value.items[i], argument, parameter, i});
    } else if (type == any_type
                   ? named.value.held.as<Tensor>() || named.value.is_untyped()
                   : type.find("Tensor") != type.npos && !named.value.held.as<ArgValue::None>()) {
      add_operand({&named.value, argument, parameter});
    }
  }

  void add_operand(const Operand& operand) {
    operands_.push_back(operand);
    if (operand.value->is_untyped()) {
      has_reals_ = has_reals_ || is_real(operand.value->own_dtype());
    } else if (const auto* tensor = operand.value->held.as<Tensor>()) {
      if (!real_tensor_ && is_real(tensor->dtype())) real_tensor_ = tensor->dtype();
      if (!integer_tensor_ && is_integer(tensor->dtype())) integer_tensor_ = tensor->dtype();
    }
  }

  bool takes_numbers(const Operand& operand) const {
    const std::string& type = rule_.parameters[operand.parameter].type;
    return type == any_type || type.find("|number") != std::string::npos;
  }

  /// An op that takes a number as such fits it to its tensors by itself.
  bool needs_dtype(const Operand& operand) const {
    const ArgValue& held = operand.value->held;
    const bool is_plain = held.as<Scalar>() || held.as<Dim>();
    return operand.value->is_untyped() && (is_alone_ || !is_plain || !takes_numbers(operand));
  }

  DType dtype_for(const Operand& operand, Typing typing) const {
    const DType own = operand.value->own_dtype();
    if (typing != Typing::meet) return typing == Typing::own || own == DType::boolean ? own : DType::f64;
    if (const Func* func = func_of(rule_)) {
      const Parameter& parameter = func->parameters[operand.parameter];
      if (parameter.kind == Parameter::Kind::any) return is_real(own) ? real_tensor_.value_or(own) : own;
      const DType declared = parameter.dtype;
      return is_real(own) && !is_real(declared) ? own : declared;
    }
    if (result_dtype_) return is_real(own) && result_dtype_ != own ? DType::f64 : own;
    const DType real = real_tensor_.value_or(is_alone_ ? DType::f64 : DType::f32);
    if (is_real(own)) return real;
    // Where a parameter takes only tensors, integers may be indices.
    if (!takes_numbers(operand) && !operand.item) return own;
    return real_tensor_ || has_reals_ ? real : integer_tensor_.value_or(own);
  }

  std::vector<Arg> typed(Typing typing) const {
    std::vector<Arg> arguments = written_;
    for (const Operand& operand : operands_) {
      const Value& value = *operand.value;
      if (!value.is_untyped()) continue;
      const DType dtype = dtype_for(operand, typing);
      const bool is_count = rule_.parameters[operand.parameter].name.starts_with("num_");
      if (is_real(dtype) || (result_dtype_ && is_real(*result_dtype_) && !is_count)) value.require_exact();
      if (!needs_dtype(operand) || (!is_alone_ && is_read_as(value, dtype))) continue;
      ArgValue& argument = arguments[operand.argument].value;
      (operand.item ? std::get<ArgValue::List>(argument.value)[*operand.item] : argument) =
          value.to_tensor(graph_, dtype);
    }
    return arguments;
  }

  /// Whether a rule makes just that tensor of the value, which can then stay as it was written.
  static bool is_read_as(const Value& value, DType dtype) {
    const auto is_spelled = [&](const Value& x) {
      return x.held.as<Scalar>() || (x.held.as<Dim>() && dtype == DType::i64);
    };
    return dtype == value.own_dtype() && dtype != DType::u64 && !value.is_computed &&
           std::ranges::all_of(value.items, is_spelled);
  }

  Graph::Results run_body(const std::vector<Arg>& arguments) const {
    return rule_.body(graph_, rules_, rule_.bind(arguments));
  }

  std::vector<Value> results(const std::vector<Arg>& arguments) const {
    const Graph::Results tensors =
        builtin_ops().find(rule_.name) ? run_body(arguments) : rules_.call(graph_, rule_.name, arguments);
    if (tensors.empty()) fail("gave no result");
    std::vector<Value> values;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const std::optional<Tensor>& x = tensors[i];
      if (!x || !is_alone_ || (is_real(x->dtype()) && x->dtype() != DType::f64)) {
        values.emplace_back(x);
      } else if (const auto number = x->rank() == 0 ? as_number(*x, arguments, i) : std::nullopt) {
        values.emplace_back(*number);
      } else {
        values.emplace_back(x, true);
      }
    }
    return values;
  }

  /// A failure leaves no node and no constraint.
  std::vector<Value> results_or_nothing(const std::vector<Arg>& arguments) const {
    Graph::Trial trial(graph_);
    std::vector<Value> values = results(arguments);
    trial.keep();
    return values;
  }

  /// So that it serves wherever a number or a dim does.
  std::optional<ArgValue> as_number(Tensor x, const std::vector<Arg>& arguments, size_t result) const {
    if (x.dtype() == DType::i64 && x.data() && x.node().facts.provisos.empty()) return x.data()->front();
    // A computed operand may be of any size.
    if (rule_.settle || std::ranges::any_of(operands_, &Value::is_computed, &Operand::value))
      return std::nullopt;
    const Graph::Trial trial(graph_);
    const auto array = constant_value(*run_body(arguments)[result]);
    return array ? std::optional<ArgValue>(array->at(0)) : std::nullopt;
  }

  Graph& graph_;
  const Rules& rules_;
  const Rule& rule_;
  std::vector<Arg> written_;
  std::vector<Operand> operands_;
  std::optional<DType> result_dtype_;                  ///< That an argument names.
  std::optional<DType> real_tensor_, integer_tensor_;  ///< Of the first such operand.
  bool has_reals_ = false;                             ///< Among the untyped operands.
  bool is_alone_ = false;                              ///< All operands are untyped, so the results are too.
};

/// What to write instead, if this op of these integers may truncate.
std::string truncation_of(std::string_view op, const Arguments& arguments) {
  if (op.ends_with('_')) op.remove_suffix(1);
  const auto a = as_dim(arguments.front().value.held);
  const auto b = as_dim(arguments.back().value.held);
  if (op == "divide" && a && b && arguments[0].name.empty()) {
    if (*b != 0 && exact_quotient(*a, *b)) return "";
    const auto spelled = [](const Dim& dim) {
      return dim.constant() || dim.atom() ? to_text(dim) : fmt::format("({})", dim);
    };
    const std::string x = spelled(*a), y = spelled(*b);
    const std::string fraction = a->constant()   ? fmt::format("{}.0 / {}", x, y)
                                 : b->constant() ? fmt::format("{} / {}.0", x, y)
                                                 : fmt::format("1.0 * {} / {}", x, y);
    return fmt::format(
        "{0} / {1} is a quotient of integers, and is used as a real: write {2} for the fraction, or {0} // "
        "{1} to round down",
        x, y, fraction);
  }
  const bool divides = op == "divide" || op == "mean" || op == "mean_all" ||
                       ((op == "pow" || op == "elementwise_pow") && !(b && provably_at_most(0, *b)));
  if (!divides) return "";
  return fmt::format(
      "{} of integers truncates, and is used as a real: write a real, as in 1.0 / 2 or 2.0 ** -1, or round "
      "down, as in 1 "
      "// 2",
      op);
}

bool holds_integers(const Value& value) { return value.is_untyped() && is_integer(value.own_dtype()); }

/// `dim(x, at_least=0, at_most=none)`. The bounds are for a value that the data decides.
Dim dim_of(Graph& graph, const Arguments& arguments) {
  if (arguments.empty() || !arguments[0].name.empty()) fail("needs an unnamed first argument");
  int64_t least = 0;
  std::optional<Dim> most;
  for (const auto& [name, bound] : std::span(arguments).subspan(1)) {
    if (name != "at_least" && name != "at_most") fail("takes one value, and then at_least= and at_most=");
    if (name == "at_least") least = glue::unpack<int64_t>(graph, {name, bound.held});
    if (name == "at_most") most = glue::unpack<Dim>(graph, {name, bound.held});
  }
  const Value& value = arguments[0].value;
  if (const auto dim = as_dim(value.held)) return *dim;
  const ArgValue held = value.held.as<Scalar>() ? value.to_tensor(graph, DType::f64) : value.held;
  const auto* x = held.as<Tensor>();
  if (!x || element_count(x->shape()) != 1) fail("needs a tensor of one element, got {}", held);
  const Facts& facts = x->node().facts;
  if (facts.formulas && facts.provisos.empty()) return facts.formulas->front().truncated();
  return find_dim(*x, least, most);
}

/// Arithmetic on unnamed numbers and dims, which needs no node.
std::optional<ArgValue> fold(const std::string& name, const Arguments& arguments) {
  if (arguments.empty() || !std::ranges::all_of(arguments, &std::string::empty, &NamedValue::name))
    return std::nullopt;
  if (arguments.size() == 1) return name == "neg" ? negate_now(arguments[0].value.held) : std::nullopt;
  if (arguments.size() > 2 && !dim_function(name)) return std::nullopt;
  std::optional<ArgValue> total = arguments[0].value.held;
  for (size_t i = 1; total && i < arguments.size(); ++i)
    total = compute_now(name, *total, arguments[i].value.held);
  return total;
}

}  // namespace

const Rule* find_op(const Rules& rules, std::string_view name) {
  const Rule* builtin = builtin_ops().find(name);
  return builtin ? builtin : rules.find(name);
}

size_t parameter_position(const Rule& rule, const std::string& label, size_t position) {
  return label.empty()
             ? position
             : std::ranges::find(rule.parameters, label, &Rule::Parameter::name) - rule.parameters.begin();
}

std::string_view parameter_type(const Rule* rule, const std::string& label, size_t position) {
  if (!rule) return "";
  const auto& all = rule->parameters;
  position = parameter_position(*rule, label, position);
  return position < all.size() ? std::string_view(all[position].type) : "";
}

std::vector<Value> call_op(Graph& graph, const Rules& rules, const std::string& name,
                           const Arguments& arguments, bool is_operator) {
  if (name == to_text(Atom::Kind::formula)) return {Value(dim_of(graph, arguments))};
  const Rule* rule = find_op(rules, name);
  std::vector<Value> results;
  if (const auto folded = is_operator || dim_function(name) ? fold(name, arguments) : std::nullopt) {
    results.emplace_back(*folded);
    for (const NamedValue& argument : arguments) {
      if (!holds_integers(results[0])) argument.value.require_exact();
    }
  } else {
    if (!rule) fail("needs two or more integers or dims");
    results = Call(graph, rules, *rule, arguments).run();
  }
  for (Value& result : results) {
    if (!holds_integers(result)) continue;
    result.truncation = truncation_of(name, arguments);
    for (const NamedValue& argument : arguments) {
      if (!argument.value.truncation.empty()) result.truncation = argument.value.truncation;
    }
  }
  return results;
}

}  // namespace primfuse::text
