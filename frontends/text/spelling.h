#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace primfuse::text {

/// `; did you mean rsqrt?` if one of the known names is a slip away from `name`, and otherwise nothing.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

/// Likewise, what to write in the place of a word of Python or NumPy.
std::string python_hint(std::string_view word);

}  // namespace primfuse::text
