#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontends/text/source_text.h"
#include "ir/array.h"
#include "ir/constraints.h"

/// A .pf file as written, before its names mean anything.
namespace primfuse::text {

struct Expression {
  enum class Kind {
    none,
    number,
    word,    ///< A value, a dim or a dtype.
    quoted,  ///< A value, a dim or a string.
    list,
    call,
    unary,      ///< `text` names its op.
    subscript,  ///< A value, and then the items between its brackets.
    span,       ///< start:stop:step, each of which may be none.
    ellipsis,
    chain,     ///< Operands of one precedence, combined from left to right.
    constant,  ///< What `load` read.
  };

  Kind kind = Kind::none;
  Place place;
  std::string text;  ///< The name, the string, or the op that is called.
  std::vector<Expression> items;
  /// Of an item: its argument's name in a call, or in a chain the op that joins it to those before.
  std::string label;
  Place label_place;  ///< Of that op.
  Scalar number;
  std::optional<Array> array;
};

struct Assignment {
  std::vector<std::string> names;
  Expression value;
};

/// `x[1:-1] = value`
struct PartAssignment {
  Expression part, value;
};

struct Requirement {
  Constraint::Kind kind;
  Expression a, b;
  std::optional<std::string> message;
};

struct Statement;

/// Its statements see the values around it, and those that they assign are its own.
struct Block {
  std::vector<Statement> statements;
  std::vector<Expression> yields;
};

struct Conditional {
  std::vector<std::string> names;
  Expression condition;
  Block then, otherwise;
};

struct Repetition {
  struct Variable {
    std::string name;
    Expression value;
  };

  std::vector<std::string> names;
  Place place;
  std::string index;
  std::optional<Expression> trips;
  bool reversed = false;
  std::vector<Variable> carried, sliced;
  std::optional<int> condition;  ///< Among the carried.
  Block body;
};

struct Statement {
  std::variant<Assignment, PartAssignment, Requirement, Conditional, Repetition> action;
};

/// An input or output.
struct PortName {
  std::string label;  ///< What callers know it by.
  std::string local;  ///< What the func's body does.
  Place place;
};

struct Parameter {
  enum class Kind { tensor, dim, any };

  PortName name;
  Kind kind = Kind::any;
  DType dtype = DType::f32;  ///< Of a tensor, like the shape.
  std::vector<Expression> shape;
};

struct DimBound {
  std::string dim;
  Range range;
  Place place;
};

struct Func {
  std::string name;
  std::shared_ptr<const SourceText> text;
  Place place;
  std::vector<Parameter> parameters;
  std::vector<PortName> results;
  std::vector<DimBound> bounds;
  std::vector<Statement> body;

  /// An op that the func calls, by name or through an operator.
  struct Callee {
    std::string name;
    Place place;
  };
  std::vector<Callee> callees;
  /// The func's text, with the paths that it loads made absolute so that it can be put in another file.
  std::string source;
};

struct Module {
  std::vector<Func> funcs;  ///< At least one.
  std::vector<std::filesystem::path> loaded;
};

}  // namespace primfuse::text
