#pragma once

#include <string>
#include <string_view>
#include <vector>

// Names and messages come from the model, so they enter generated C only through these functions.

namespace primfuse {

/// A name for a struct's member that is valid in C and C++, also after the common system headers.
std::string c_identifier(std::string_view name);
/// All different. A name that is an identifier already keeps it, unless an equal name came first.
std::vector<std::string> unique_c_identifiers(const std::vector<std::string>& names);

/// `/* text */` on one line, with \xHH for whatever could end the comment or disguise the code around it.
std::string c_comment(std::string_view text);
/// A string literal of exactly these bytes.
std::string c_string(std::string_view text);

}  // namespace primfuse
