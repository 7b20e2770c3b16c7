#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontends/text/source_text.h"
#include "ir/scalar.h"

namespace primfuse::text {

struct Token {
  enum class Kind { word, quoted, number, symbol, end };

  Kind kind;
  std::string text;  ///< Of a quoted token, what its escapes stand for.
  Scalar number;     ///< i64, u64 if only that holds it, or f64.
  Place place;
  size_t end;  ///< The offset after it.
};

/// The tokens of `source`, and then one of the kind `end`. Throws Error.
std::vector<Token> tokenize(const SourceText& source);

}  // namespace primfuse::text
