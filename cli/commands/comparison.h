#pragma once

#include <optional>
#include <string>

#include "ir/array.h"

namespace primfuse {

/// An element may be off by absolute + relative * |expected|. What is unset follows from the dtypes.
struct AllowedError {
  std::optional<double> relative, absolute;
};

struct Comparison {
  bool matches;
  std::string report;  ///< One line, with the largest error and its place.
};

/// Reals compare with reals and integers with integers, of any width; bool only with bool.
bool are_comparable(DType a, DType b);

/// NaN matches only NaN, and an infinity only itself. Integers get only the absolute tolerance, and bool
/// none.
Comparison compare(const Array& actual, const Array& expected, const AllowedError& allowed);

}  // namespace primfuse
