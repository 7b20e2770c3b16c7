#include "frontends/text/parts.h"

#include "decomp/rules.h"
#include "frontends/text/builtins.h"

namespace primfuse::text {

Subscript as_index(Graph& graph, const Value& index) {
  if (index.held.as<ArgValue::None>()) return new_axis;
  if (const auto dim = as_dim(index.held)) return *dim;
  return as_tensor(graph, "an index", index);
}

Span as_span(Graph& graph, const Value& start, const Value& stop, const Value& step) {
  return {glue::unpack<std::optional<Dim>>(graph, {"the start", start.held}),
          glue::unpack<std::optional<Dim>>(graph, {"the stop", stop.held}),
          glue::unpack<std::optional<int64_t>>(graph, {"the step", step.held}).value_or(1)};
}

Value part_of(Graph& graph, const Value& whole, const std::vector<Subscript>& items) {
  const auto position =
      items.size() == 1 && items[0].as<Dim>() ? items[0].as<Dim>()->constant() : std::nullopt;
  if (const int64_t count = std::ssize(whole.items); position >= -count && position < count)
    return whole.items[*position < 0 ? *position + count : *position];
  if (!whole.is_untyped()) return {subscript(as_tensor(graph, "what is indexed", whole), items)};
  const DType own = whole.own_dtype();
  Value part(subscript(whole.to_tensor(graph, is_real(own) ? DType::f64 : own), items), true);
  part.truncation = whole.truncation;
  return part;
}

Tensor with_part(const Tensor& whole, const std::vector<Subscript>& items, const Value& values) {
  if (!values.is_untyped()) return with_assigned(whole, items, as_tensor(whole.graph(), "the value", values));
  if (is_real(values.own_dtype()) && !is_real(whole.dtype()) && !values.held.as<Scalar>())
    fail("cannot assign reals to a tensor of {}: cast them", whole.dtype());
  return with_assigned(whole, items, values.to_tensor(whole.graph(), whole.dtype()));
}

}  // namespace primfuse::text
