#pragma once

#include <optional>
#include <string_view>

#include "decomp/rules.h"

// The ops that are part of the language, and not rules.

namespace primfuse::text {

/// The primitives (`prim.dot`), and `elided`. Their bodies are run directly, and make no composite.
const Rules& builtin_ops();

/// `floor_div`, `min`, `max` or `broadcast`.
using DimFunction = Dim (*)(const Dim&, const Dim&);
/// Null for any other name.
DimFunction dim_function(std::string_view name);

/// An operator's op or a function of dims, if it gives a number or a dim for these operands.
std::optional<ArgValue> compute_now(std::string_view op, const ArgValue& a, const ArgValue& b);
/// Minus a number or dim.
std::optional<ArgValue> negate_now(const ArgValue& x);
/// An integer or a dim, as a dim.
std::optional<Dim> as_dim(const ArgValue& value);

}  // namespace primfuse::text
