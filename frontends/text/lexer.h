#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/scalar.h"

namespace primfuse::text {

struct Token {
  enum class Kind { word, quoted, number, symbol, end };

  Kind kind;
  std::string text;  ///< Of a quoted token, what its escapes stand for.
  Scalar number;     ///< i64, u64 if only that holds it, or f64.
  int line;
  size_t begin, end;  ///< Offsets in the source.
};

/// The tokens of `source`, and then one of the kind `end`. Throws Error, led by `file` and the line.
std::vector<Token> tokenize(std::string_view source, const std::string& file);

/// `file:line`
std::string location(const std::string& file, int line);

}  // namespace primfuse::text
