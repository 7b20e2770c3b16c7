#include "aot/driver/c_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

namespace primfuse {
namespace {

/// Leaves room for a suffix within the 255 bytes of a file's name.
constexpr size_t max_identifier_length = 200;

/// The keywords of C23 and C++23, and the macros and types of common headers. Each is between spaces.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete"
    " do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct"
    " switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union"
    " unsigned using virtual void volatile while xor xor_eq"
    " char8_t char16_t char32_t wchar_t size_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t"
    " uint64_t"
    " complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout unix"
    " BUFSIZ CHAR_BIT DEBUG EDOM EINVAL ENOMEM EOF ERANGE FALSE HUGE_VAL I INFINITY NAN NDEBUG NULL TRUE ";

constexpr std::string_view macro_prefixes[] = {"PF_", "pf_", "M_", "FLT_", "DBL_", "FP_", "EXIT_", "SEEK_"};
constexpr std::string_view macro_suffixes[] = {"_MAX", "_MIN", "_WIDTH"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_alphanumeric(char c) { return is_digit(c) || is_upper(c) || (c >= 'a' && c <= 'z'); }

bool is_reserved(const std::string& word) {
  if (word.ends_with('_')) return false;
  return reserved_words.find(" " + word + " ") != std::string_view::npos ||
         std::ranges::any_of(macro_prefixes, [&](auto prefix) { return word.starts_with(prefix); }) ||
         std::ranges::any_of(macro_suffixes, [&](auto suffix) { return word.ends_with(suffix); });
}

/// The bytes of the character that `text` starts with, or 0 if it is unsafe in a comment.
size_t plain_character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) {
    const bool has_meaning = text.starts_with("*/") || text.starts_with("/*") || text.starts_with("??");
    return lead < ' ' || lead == 0x7f || has_meaning ? 0 : 1;
  }
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char c : text.substr(1, length - 1)) {
    if ((c & 0xc0U) != 0x80) return 0;
    code = code << 6U | (c & 0x3fU);
  }
  constexpr char32_t least_code[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool is_valid = code >= least_code[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool may_reorder_text = code >= 0x2000 && code <= 0x206f;
  return is_valid && !may_reorder_text ? length : 0;
}

}  // namespace

std::string c_identifier(std::string_view name) {
  std::string word;
  for (const char c : name.substr(0, max_identifier_length)) {
    // Two underscores in a row are reserved.
    if (is_alphanumeric(c) || !word.ends_with('_')) word += is_alphanumeric(c) ? c : '_';
  }
  if (word.empty() || word == "_") return "unnamed";
  if (is_digit(word[0])) return "_" + word;
  if (word[0] == '_' && is_upper(word[1])) word.erase(0, 1);
  return is_reserved(word) ? word + "_" : word;
}

std::vector<std::string> unique_c_identifiers(const std::vector<std::string>& names) {
  std::vector<std::string> words(names.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < names.size(); ++i) {
    if (c_identifier(names[i]) == names[i] && taken.insert(names[i]).second) words[i] = names[i];
  }
  std::map<std::string, int> repeats;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!words[i].empty()) continue;
    const std::string stem = c_identifier(names[i]);
    words[i] = stem;
    while (!taken.insert(words[i]).second) {
      words[i] =
          c_identifier(fmt::format("{}_{}", stem.substr(0, max_identifier_length - 12), ++repeats[stem] + 1));
    }
  }
  return words;
}

std::string c_comment(std::string_view text) {
  std::string comment = "/* ";
  while (!text.empty()) {
    const size_t length = plain_character_length(text);
    comment +=
        length ? text.substr(0, length) : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return comment + " */";
}

std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < ' ' || code >= 0x7f) {
      // A hexadecimal escape would swallow the digits after it.
      literal += fmt::format("\\{:03o}", code);
      continue;
    }
    if (c == '"' || c == '\\' || c == '?') literal += '\\';
    literal += c;
  }
  return literal + '"';
}

}  // namespace primfuse
