#include "decomp/glue.h"

#include <algorithm>

#include "decomp/shapes.h"
#include "ir/evaluate.h"
#include "ir/found_dims.h"
#include "ir/prim.h"

namespace primfuse::glue {
namespace {

/// The elements of a tensor that stands for an attribute, if they are known.
std::optional<ArgValue::List> known_elements(const Tensor& tensor) {
  constexpr int64_t max_attribute_size = 65536;
  const auto data = tensor.sizes();
  if (data && is_integer(tensor.dtype())) return ArgValue::List(data->begin(), data->end());
  if (!provably_at_most(element_count(tensor.shape()), max_attribute_size)) return std::nullopt;
  const auto array = constant_value(tensor);
  if (!array) return std::nullopt;
  ArgValue::List elements;
  for (int64_t i = 0; i < array->size(); ++i) elements.emplace_back(array->at(i));
  return elements;
}

/// The one known element of a tensor; anything else as it is.
ArgValue as_attribute(const ArgValue& value) {
  const Tensor* tensor = value.as<Tensor>();
  if (!tensor || element_count(tensor->shape()) != 1) return value;
  const auto elements = known_elements(*tensor);
  return elements ? elements->front() : value;
}

template <typename T>
std::optional<T> held(const ArgValue& value) {
  return value.as<T>() ? std::optional(*value.as<T>()) : std::nullopt;
}

/// A list of numbers or dims as a vector: of f32 if any is real, of bool if all are, and otherwise of i64.
std::optional<Tensor> list_as_vector(Graph& graph, const ArgValue::List& items) {
  if (std::ranges::any_of(items, [](const ArgValue& item) {
        return item.as<ArgValue::List>() || as_attribute(item).as<Tensor>();
      })) {
    return std::nullopt;
  }
  if (const auto dims = Unpack<std::vector<Dim>>::read(graph, items)) return vector_of(graph, *dims);
  std::vector<Scalar> numbers;
  for (const ArgValue& item : items) {
    if (!item.as<Scalar>()) return std::nullopt;
    numbers.push_back(*item.as<Scalar>());
  }
  const bool bools = std::ranges::all_of(numbers, [](Scalar x) { return x.dtype() == DType::boolean; });
  return prim::constant(graph,
                        Array::of(bools ? DType::boolean : DType::f32, {std::ssize(numbers)}, numbers));
}

}  // namespace

ArgValue::List items_of(const ArgValue& value, bool open_tensors) {
  if (const auto* items = value.as<ArgValue::List>()) return *items;
  const Tensor* tensor = value.as<Tensor>();
  if (!open_tensors || !tensor || tensor->rank() != 1) return {value};
  return known_elements(*tensor).value_or(ArgValue::List(1, value));
}

void reject(const Arg& argument, const std::string& needed) {
  const Tensor* tensor = argument.value.as<Tensor>();
  const bool unknown = tensor && !known_elements(*tensor);
  fail("{} must be {}, got {}{}", quoted_if_needed(argument.name), needed, argument.value,
       unknown ? ", whose elements are not known at compile time" : "");
}

std::optional<Tensor> Unpack<Tensor>::read(Graph& graph, const ArgValue& value) {
  const auto operand = Unpack<TensorLike>::read(graph, value);
  if (!operand) return std::nullopt;
  return operand->tensor() ? *operand->tensor() : full(graph, {}, *operand, operand->own_dtype());
}

std::optional<TensorLike> Unpack<TensorLike>::read(Graph& graph, const ArgValue& value) {
  if (const auto* items = value.as<ArgValue::List>()) return list_as_vector(graph, *items);
  if (const auto* number = value.as<Scalar>()) return *number;
  if (const auto* dim = value.as<Dim>()) return *dim;
  return held<Tensor>(value);
}

std::optional<Scalar> Unpack<Scalar>::read(Graph& /*graph*/, const ArgValue& value) {
  return held<Scalar>(as_attribute(value));
}

std::optional<Dim> Unpack<Dim>::read(Graph& graph, const ArgValue& value) {
  if (const auto whole = Unpack<int64_t>::read(graph, value)) return *whole;
  const ArgValue known = as_attribute(value);
  const Tensor* data = known.as<Tensor>();
  if (data && is_integer(data->dtype()) && element_count(data->shape()) == 1)
    return find_dim(*data, -max_extent);
  return held<Dim>(known);
}

std::optional<Shape> Unpack<Shape>::read(Graph& graph, const ArgValue& value) {
  const Tensor* vector = value.as<Tensor>();
  if (vector && vector->rank() == 1 && is_integer(vector->dtype()) && !known_elements(*vector))
    return find_dims(*vector, -max_extent);
  Shape dims;
  for (const ArgValue& item : items_of(value, true)) {
    const std::optional<Dim> dim = Unpack<Dim>::read(graph, item);
    if (!dim) return std::nullopt;
    dims.push_back(*dim);
  }
  return dims;
}

std::optional<DType> Unpack<DType>::read(Graph& /*graph*/, const ArgValue& value) {
  return held<DType>(value);
}

std::optional<std::string> Unpack<std::string>::read(Graph& /*graph*/, const ArgValue& value) {
  return held<std::string>(value);
}

std::optional<bool> Unpack<bool>::read(Graph& graph, const ArgValue& value) {
  const auto number = Unpack<Scalar>::read(graph, value);
  if (!number || is_real(number->dtype()) || (number->whole() != 0 && number->whole() != 1))
    return std::nullopt;
  return number->whole() == 1;
}

std::optional<int> Unpack<int>::read(Graph& graph, const ArgValue& value) {
  const auto wide = Unpack<int64_t>::read(graph, value);
  return wide && std::in_range<int>(*wide) ? std::optional(static_cast<int>(*wide)) : std::nullopt;
}

std::optional<int64_t> Unpack<int64_t>::read(Graph& graph, const ArgValue& value) {
  const auto number = Unpack<Scalar>::read(graph, value);
  return number && is_integer(number->dtype()) ? number->whole() : std::nullopt;
}

std::optional<double> Unpack<double>::read(Graph& graph, const ArgValue& value) {
  const auto number = Unpack<Scalar>::read(graph, value);
  return number && number->dtype() != DType::boolean ? std::optional(number->as_real()) : std::nullopt;
}

}  // namespace primfuse::glue
