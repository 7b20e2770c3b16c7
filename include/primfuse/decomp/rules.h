#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "decomp/glue.h"

namespace primfuse {

class Rules;

/// A composite op: its interface, and a function that appends what it means.
struct Rule {
  struct Parameter {
    /// Required, unless its type is optional.
    Parameter(const char* name) : name(name) {}
    Parameter(Arg with_default)
        : name(std::move(with_default.name)), fallback(std::move(with_default.value)) {}

    std::string name;
    std::string type;  ///< Such as `Tensor?` or `[int]`.
    std::optional<ArgValue> fallback;
  };

  /// Gets one argument for each parameter, in order. It may call other rules through `Rules`.
  using Body = std::function<Graph::Results(Graph&, const Rules&, std::span<const Arg>)>;

  std::string name;
  std::vector<Parameter> parameters;
  std::string result_types;
  Body body;

  /// For a rule written in .pf: its text, and the ops that it calls.
  std::string source;
  std::vector<std::string> callees;

  /// It depends on the nodes between its operands, as `grad` does. So a call leaves its nodes, and no
  /// Composite.
  bool reads_graph = false;

  /// If set, completes the bound arguments from the place of a call. The node records what it leaves.
  std::function<void(Graph&, std::span<Arg>)> settle;

  /// Null if the rule has none of that name.
  const Parameter* parameter(std::string_view label) const;
  /// Matches positional and named arguments to the parameters, and fills in the defaults.
  std::vector<Arg> bind(const std::vector<Arg>& arguments) const;
  /// `softmax(x: Tensor, axis: int = -1) -> Tensor`
  std::string signature() const;
};

/// The rule for `function`, whose signature gives the types of the declared parameters and of the results.
/// Parameters may be Tensor, TensorLike, Scalar, Dim, DType, std::string, bool, int, int64_t or double, or
/// an optional or vector of those, after a Graph& if it needs one. It returns a Tensor, or a tuple or vector
/// of tensors in which an empty optional is an empty slot.
template <typename Function, typename... Declared>
Rule make_rule(std::string name, Function* function, Declared&&... parameters);

/// A set of rules, by name. Copies are cheap and independent.
class Rules {
 public:
  /// Replaces any rule of that name.
  void add(Rule rule);
  /// `rules.add("softmax", softmax, "x", arg("axis") = -1)`; see make_rule.
  template <typename Function, typename... Declared>
  void add(std::string name, Function* function, Declared&&... parameters) {
    add(make_rule(std::move(name), function, std::forward<Declared>(parameters)...));
  }

  /// Null if there is none.
  const Rule* find(std::string_view name) const;
  /// In the order of their names.
  std::vector<const Rule*> list() const;

  /// Appends a Composite node and its results. Throws Error if the rule rejects the arguments.
  Graph::Results call(Graph& graph, std::string_view name, const std::vector<Arg>& arguments) const;

 private:
  std::map<std::string, std::shared_ptr<const Rule>, std::less<>> rules_;
};

/// The ops of decomp/ops.h, with Paddle's names, argument names and defaults. Each is also there under the
/// name of its in-place form, such as `sqrt_`.
const Rules& standard_rules();

/// The arguments that a Composite node was called with, given its operands.
std::vector<Arg> arguments_of(const Composite& call, std::span<const Tensor> operands);

namespace glue {

inline Arg as_argument(Arg named) { return named; }
inline Arg as_argument(ArgValue positional) { return {"", std::move(positional)}; }

Rule declare(std::string name, std::vector<Rule::Parameter> parameters, const std::vector<std::string>& types,
             std::string result_types, Rule::Body body);
/// In the graph of the first tensor among the arguments.
Graph::Results call_standard(std::string_view name, const std::vector<Arg>& arguments);

}  // namespace glue

template <typename Function, typename... Declared>
Rule make_rule(std::string name, Function* function, Declared&&... parameters) {
  using Signature = decltype(glue::signature_of(function));
  static_assert(sizeof...(parameters) == Signature::arity, "declare each parameter of the function");
  return glue::declare(std::move(name), {Rule::Parameter(std::forward<Declared>(parameters))...},
                       Signature::parameter_types(), Signature::result_types(),
                       [function](Graph& graph, const Rules&, std::span<const Arg> arguments) {
                         return Signature::invoke(function, graph, arguments);
                       });
}

/// Appends a standard rule as one Composite node, which `decompose` expands or keeps, and gives all of its
/// results: `call_all("layer_norm", x, scale, std::nullopt, arg("begin_norm_axis") = -1)`.
template <typename... Args>
Graph::Results call_all(std::string_view rule, const Args&... arguments) {
  return glue::call_standard(rule, {glue::as_argument(arguments)...});
}

/// The first result of call_all: `call("softmax", x, arg("axis") = 1)`.
template <typename... Args>
Tensor call(std::string_view rule, const Args&... arguments) {
  return call_all(rule, arguments...).at(0).value();
}

/// `call` for a rule that may have no tensor among its arguments.
template <typename... Args>
Tensor call_in(Graph& graph, std::string_view rule, const Args&... arguments) {
  return standard_rules().call(graph, rule, {glue::as_argument(arguments)...}).at(0).value();
}

}  // namespace primfuse
