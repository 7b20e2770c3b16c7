#include "ir/format.h"

#include <algorithm>

namespace primfuse {
namespace {

bool starts_identifier(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_identifier(char c) { return starts_identifier(c) || (c >= '0' && c <= '9'); }

bool is_reserved(std::string_view name) {
  constexpr std::string_view words[] = {"func", "none", "true", "false", "inf",
                                        "nan",  "prim", "if",   "for",   "yield"};
  return std::ranges::find(words, name) != std::end(words);
}

}  // namespace

std::string quoted_if_needed(std::string_view name) {
  const bool plain = !name.empty() && starts_identifier(name[0]) &&
                     std::ranges::all_of(name, continues_identifier) && !is_reserved(name);
  return plain ? std::string(name) : quoted_text(name);
}

std::string quoted_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7f) {
      quoted += fmt::format("\\x{:02x}", code);
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

}  // namespace primfuse
