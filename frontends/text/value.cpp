#include "frontends/text/value.h"

#include <algorithm>

#include "decomp/elementwise.h"
#include "decomp/glue.h"
#include "ir/prim.h"

namespace primfuse::text {
namespace {

bool is_one_number(const Value& value) {
  return value.is_computed ? value.held.as<Tensor>()->rank() == 0
                           : value.held.as<Scalar>() || value.held.as<Dim>();
}

}  // namespace

Value::Value(ArgValue held, bool is_computed) : held(std::move(held)), is_computed(is_computed) {}

Value Value::list(std::vector<Value> items) {
  ArgValue::List held;
  for (const Value& item : items) held.push_back(item.held);
  Value list(held);
  for (const Value& item : items) {
    if (list.truncation.empty()) list.truncation = item.truncation;
  }
  list.items = std::move(items);
  return list;
}

bool Value::is_untyped() const {
  return held.as<ArgValue::List>() ? std::ranges::all_of(items, is_one_number)
                                   : is_computed || is_one_number(*this);
}

DType Value::own_dtype() const {
  if (held.as<Dim>()) return DType::i64;
  if (!held.as<ArgValue::List>()) {
    const DType dtype = is_computed ? held.as<Tensor>()->dtype() : held.as<Scalar>()->dtype();
    return is_real(dtype) ? DType::f32 : dtype;
  }
  const auto count = [&](DType dtype) { return std::ranges::count(items, dtype, &Value::own_dtype); };
  if (count(DType::f32) > 0) return DType::f32;
  if (count(DType::u64) > 0) return DType::u64;
  return !items.empty() && count(DType::boolean) == std::ssize(items) ? DType::boolean : DType::i64;
}

void Value::require_exact() const {
  if (!truncation.empty()) fail("{}", truncation);
}

Tensor Value::to_tensor(Graph& graph, DType dtype) const {
  if (is_real(dtype)) require_exact();
  if (is_computed) return cast(*held.as<Tensor>(), dtype);
  if (const auto* number = held.as<Scalar>()) return full(graph, {}, *number, dtype);
  if (const auto* dim = held.as<Dim>()) return full(graph, {}, *dim, dtype);

  if (std::ranges::all_of(items, [](const Value& item) { return item.held.as<Scalar>(); })) {
    std::vector<Scalar> numbers;
    for (const Value& item : items) numbers.push_back(checked_cast(*item.held.as<Scalar>(), dtype));
    return prim::constant(graph, Array::of(dtype, {std::ssize(numbers)}, numbers));
  }
  Tensors elements;
  for (const Value& item : items) elements.push_back(prim::reshape(item.to_tensor(graph, dtype), {1}));
  return prim::concat(elements, 0);
}

Tensor as_tensor(Graph& graph, const std::string& role, const Value& value) {
  return value.is_untyped() ? value.to_tensor(graph, value.own_dtype())
                            : glue::unpack<Tensor>(graph, {role, value.held});
}

}  // namespace primfuse::text
