#pragma once

#include <string>
#include <vector>

#include "decomp/arg.h"

namespace primfuse::text {

/// What an expression gives. Numbers, dims, lists of them and what is computed from those alone are
/// *untyped*: they are f64, i64 or bool until they meet a tensor.
struct Value {
  Value(ArgValue held = {}, bool is_computed = false);

  ArgValue held;
  std::vector<Value> items;  ///< Of a list.
  bool is_computed;          ///< `held` is a tensor, and yet untyped.
  std::string
      truncation;  ///< If it comes from a quotient of integers that may be inexact: what to write instead.

  static Value list(std::vector<Value> items);

  bool is_untyped() const;
  /// Where no tensor gives it one: f32 if it is real, and otherwise bool or i64. For an untyped value.
  DType own_dtype() const;
  /// Throws Error if it has a truncation, as the author then most likely meant a fraction.
  void require_exact() const;
  /// For an untyped value.
  Tensor to_tensor(Graph& graph, DType dtype) const;
};

/// In its own dtype, if it is untyped. `role` names it in an Error.
Tensor as_tensor(Graph& graph, const std::string& role, const Value& value);

}  // namespace primfuse::text
