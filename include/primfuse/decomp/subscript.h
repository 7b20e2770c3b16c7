#pragma once

#include <concepts>
#include <optional>
#include <variant>
#include <vector>

#include "ir/graph.h"

// NumPy's indexing. `x[1:-1, ::2, None, ..., 0]` is
//
//   x[{Span{1, -1}, Span{.step = 2}, new_axis, ellipsis, 0}]

namespace primfuse {

/// start:stop:step. A negative bound counts from the end, and bounds are clamped. `Span{}` is the whole axis.
struct Span {
  std::optional<Dim> start{}, stop{};
  int64_t step = 1;
};

inline constexpr struct NewAxis {
} new_axis;
inline constexpr struct Ellipsis {
} ellipsis;

/// One item between the brackets. A dim picks one element and drops its axis. A tensor holds indices.
struct Subscript {
  template <typename T>
    requires std::constructible_from<std::variant<Span, NewAxis, Ellipsis, Dim, Tensor>, T>
  Subscript(T item) : value(std::move(item)) {}

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&value);
  }

  std::variant<Span, NewAxis, Ellipsis, Dim, Tensor> value;
};

/// Tensors of indices broadcast together. A negative index counts from the end, and one outside its axis is
/// an error, at run time if it is not known before.
Tensor subscript(Tensor x, const std::vector<Subscript>& written);
inline Tensor subscript(Tensor x, const Subscript& item) { return subscript(x, std::vector{item}); }

/// What x would be after `x[written] = values`. Where indices repeat, the last one wins.
Tensor with_assigned(Tensor x, const std::vector<Subscript>& written, Tensor values);

}  // namespace primfuse
