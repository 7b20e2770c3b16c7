#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace primfuse::text {

/// `; did you mean rsqrt?` if one of the known names is a slip away from `name`, and otherwise nothing.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

}  // namespace primfuse::text
