#pragma once

#include <map>
#include <string>

#include "decomp/rules.h"
#include "decomp/subscript.h"
#include "frontends/text/calls.h"
#include "frontends/text/syntax.h"

namespace primfuse::text {

/// Runs one func once, appending its ops to a graph.
class Interpreter {
 public:
  Interpreter(const Func& func, Graph& graph, const Rules& rules);

  bool knows(const std::string& name) const { return dims_.contains(name) || values_.contains(name); }
  const Dim& dim(const std::string& name) const { return dims_.at(name); }
  /// A dim keeps its first value, while a value may be assigned again.
  void define_dim(const std::string& name, const Dim& value);
  void define(const std::string& name, Value value);

  TensorType declared_type(const Parameter& parameter);
  /// Runs the body, and gives the func's results.
  Tensors run();

  /// Runs `build` with the line, and the op if there is one, as its origin. An Error gets a caret at the
  /// place.
  template <typename Build>
  auto at(Place place, std::string_view op, Build&& build) {
    const std::string line = caller_ + func_.text->location(place);
    try {
      return graph_.with_origin(op.empty() ? line : fmt::format("{}: {}", line, op), build);
    } catch (Error& error) {
      throw std::move(error).showing(func_.text->excerpt(place));
    }
  }

 private:
  void execute(const std::vector<Statement>& statements);
  void execute(const Conditional& conditional);
  void execute(const Repetition& repetition);
  void execute(const Assignment& assignment);
  void execute(const PartAssignment& assignment);
  void execute(const Requirement& requirement);

  void assign(const std::vector<std::string>& names, const std::vector<Value>& results);
  /// Gives what the block yields. `bind` defines the names that it starts with.
  Tensors run_block(const Block& block, const std::function<void()>& bind);
  Tensor evaluate_tensor(const Expression& expression, const std::string& role);

  /// `type` is that of the parameter that the value is for. It tells a string or a dtype from a name.
  Value evaluate(const Expression& expression, std::string_view type = "");
  std::vector<Value> evaluate_all(const Expression& expression);
  Dim evaluate_dim(const Expression& expression);
  Value look_up(const Expression& name, std::string_view type);
  std::vector<Value> call(const Expression& call);
  Value chain(const Expression& chain);
  /// The items between the brackets.
  std::vector<Subscript> subscripts_of(const Expression& subscript);
  Value part_of(const Expression& subscript);
  Value operate(Place place, const std::string& op, const std::vector<NamedValue>& operands);

  const Func& func_;
  Graph& graph_;
  const Rules& rules_;
  std::string caller_;  ///< The origin of the call that runs this func, to lead its own.
  std::map<std::string, Dim> dims_;
  std::map<std::string, Value> values_;
};

}  // namespace primfuse::text
