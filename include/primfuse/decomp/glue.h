#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "decomp/arg.h"

/// Converts between a rule's C++ signature and the untyped values of a call.
namespace primfuse::glue {

/// How a parameter of type T is read. `name` is what messages and signatures call the type, and `read`
/// declines a value of another kind. Attributes also accept a tensor whose elements are known. Where a dim is
/// wanted, any other tensor of integers gives found dims.
template <typename T>
struct Unpack;

/// A number or dim becomes a 0-D tensor, and a list of them a vector.
template <>
struct Unpack<Tensor> {
  static std::string name() { return "Tensor"; }
  static std::optional<Tensor> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<TensorLike> {
  static std::string name() { return "Tensor|number"; }
  static std::optional<TensorLike> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<Scalar> {
  static std::string name() { return "number"; }
  static std::optional<Scalar> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<Dim> {
  static std::string name() { return "dim"; }
  static std::optional<Dim> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<DType> {
  static std::string name() { return "dtype"; }
  static std::optional<DType> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<std::string> {
  static std::string name() { return "string"; }
  static std::optional<std::string> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<bool> {
  static std::string name() { return "bool"; }
  static std::optional<bool> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<int> {
  static std::string name() { return "int"; }
  static std::optional<int> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<int64_t> {
  static std::string name() { return "int"; }
  static std::optional<int64_t> read(Graph& graph, const ArgValue& value);
};

template <>
struct Unpack<double> {
  static std::string name() { return "real"; }
  static std::optional<double> read(Graph& graph, const ArgValue& value);
};

/// A list's items, a vector's known elements, or a lone value as a list of one.
ArgValue::List items_of(const ArgValue& value, bool open_tensors);

template <typename T>
struct Unpack<std::vector<T>> {
  static std::string name() { return "[" + Unpack<T>::name() + "]"; }
  static std::optional<std::vector<T>> read(Graph& graph, const ArgValue& value) {
    std::vector<T> items;
    for (const ArgValue& item : items_of(value, !std::convertible_to<Tensor, T>)) {
      std::optional<T> typed = Unpack<T>::read(graph, item);
      if (!typed) return std::nullopt;
      items.push_back(std::move(*typed));
    }
    return items;
  }
};

template <>
struct Unpack<Shape> {
  static std::string name() { return "[dim]"; }
  static std::optional<Shape> read(Graph& graph, const ArgValue& value);
};

template <typename T>
struct Unpack<std::optional<T>> {
  static std::string name() { return Unpack<T>::name() + "?"; }
  static std::optional<std::optional<T>> read(Graph& graph, const ArgValue& value) {
    if (value.as<ArgValue::None>()) return std::make_optional(std::optional<T>());
    std::optional<T> typed = Unpack<T>::read(graph, value);
    return typed ? std::make_optional(std::move(typed)) : std::nullopt;
  }
};

[[noreturn]] void reject(const Arg& argument, const std::string& needed);

template <typename T>
T unpack(Graph& graph, const Arg& argument) {
  std::optional<T> typed = Unpack<T>::read(graph, argument.value);
  if (!typed) reject(argument, Unpack<T>::name());
  return std::move(*typed);
}

/// How a rule's return type becomes result slots, of which an empty optional leaves one empty.
template <typename T>
struct Pack {
  static std::string name() { return Unpack<T>::name(); }
  static Graph::Results write(const T& result) { return {result}; }
};

template <typename T>
struct Pack<std::vector<T>> {
  static std::string name() { return Unpack<T>::name() + "..."; }
  static Graph::Results write(const std::vector<T>& results) { return {results.begin(), results.end()}; }
};

template <typename... Ts>
struct Pack<std::tuple<Ts...>> {
  static std::string name() { return joined(std::vector{Unpack<Ts>::name()...}); }
  static Graph::Results write(const std::tuple<Ts...>& results) {
    return std::apply([](const Ts&... each) { return Graph::Results{each...}; }, results);
  }
};

/// The glue for all functions of one signature, not counting a leading Graph&.
template <typename Return, typename... Params>
struct Signature {
  static constexpr size_t arity = sizeof...(Params);

  static std::string result_types() { return Pack<Return>::name(); }
  static std::vector<std::string> parameter_types() { return {Unpack<Params>::name()...}; }

  template <typename Callee>
  static Graph::Results invoke(Callee function, Graph& graph, std::span<const Arg> arguments) {
    // Braces unpack from left to right, so that nodes and errors come in one order with every compiler.
    [[maybe_unused]] auto next = arguments.begin();
    std::tuple<Params...> typed{unpack<Params>(graph, *next++)...};
    return Pack<Return>::write(std::apply(
        [&](Params&... each) {
          if constexpr (std::invocable<Callee, Graph&, Params&...>) {
            return function(graph, each...);
          } else {
            return function(each...);
          }
        },
        typed));
  }
};

template <typename Return, typename... Params>
Signature<Return, std::remove_cvref_t<Params>...> signature_of(Return (*)(Params...));
template <typename Return, typename... Params>
Signature<Return, std::remove_cvref_t<Params>...> signature_of(Return (*)(Graph&, Params...));

}  // namespace primfuse::glue
