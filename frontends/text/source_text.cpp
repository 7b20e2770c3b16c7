#include "frontends/text/source_text.h"

#include <algorithm>

#include "ir/error.h"

namespace primfuse::text {
namespace {

/// A longer line is cut to so many bytes on each side of the caret.
constexpr size_t most_context = 100;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

}  // namespace

std::string SourceText::location(Place place) const { return fmt::format("{}:{}", file, place.line); }

std::string SourceText::excerpt(Place place) const {
  const std::string_view text = contents;
  size_t first = text.substr(0, place.offset).rfind('\n') + 1;
  first = std::max(first, place.offset - std::min(place.offset, most_context));
  size_t end = std::min({text.find_first_of("\r\n", place.offset), place.offset + most_context, text.size()});
  while (first < place.offset && continues_character(text[first])) ++first;
  while (end > place.offset && end < text.size() && continues_character(text[end])) --end;
  std::string line, indent;
  for (size_t i = first; i < end; ++i) {
    const bool controls = static_cast<unsigned char>(text[i]) < ' ' || text[i] == '\x7f';
    line += controls ? ' ' : text[i];
    if (i < place.offset && !continues_character(text[i])) indent += ' ';
  }
  return fmt::format("  {}\n  {}^\n", line, indent);
}

void SourceText::reject(Place place, std::string_view message) const {
  throw Error(location(place), message).showing(excerpt(place));
}

}  // namespace primfuse::text
