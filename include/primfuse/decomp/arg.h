#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "decomp/broadcast.h"

namespace primfuse {

/// What a caller passes for one parameter of a rule, before it is checked against the parameter's type.
struct ArgValue {
  using None = std::monostate;
  using List = std::vector<ArgValue>;

  ArgValue() = default;
  ArgValue(std::nullopt_t) {}
  ArgValue(Tensor tensor) : value(tensor) {}
  ArgValue(Scalar number) : value(number) {}
  /// A constant dim becomes a number.
  ArgValue(const Dim& dim);
  ArgValue(DType dtype) : value(dtype) {}
  ArgValue(std::string text) : value(std::move(text)) {}
  ArgValue(const char* text) : value(std::string(text)) {}
  ArgValue(List items) : value(std::move(items)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  ArgValue(T number) : value(literal(number)) {}
  template <typename T>
  ArgValue(const std::vector<T>& items) : value(List(items.begin(), items.end())) {}
  template <typename T>
  ArgValue(const std::optional<T>& item) {
    if (item) value = ArgValue(*item).value;
  }

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&value);
  }

  std::variant<None, Tensor, Scalar, Dim, DType, std::string, List> value;
};

/// As .pf writes it, with its type standing for a tensor.
std::string to_text(const ArgValue& value);

/// A value with the name of its parameter: an argument in a call, or a default in a declaration.
struct Arg {
  std::string name;  ///< Empty for an argument that goes by its position.
  ArgValue value;
};

/// What `arg` gives. Assigning to it makes an Arg.
struct ArgName {
  std::string name;

  Arg operator=(ArgValue value) const { return {name, std::move(value)}; }
};

/// `arg("axis") = -1`
inline ArgName arg(std::string name) { return {std::move(name)}; }

}  // namespace primfuse
