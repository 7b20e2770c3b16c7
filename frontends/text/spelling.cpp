#include "frontends/text/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace primfuse::text {
namespace {

/// The fewest insertions, deletions and replacements that turn a into b.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string python_hint(std::string_view word) {
  // clang-format off
  constexpr std::pair<std::string_view, std::string_view> spellings[] = {
      {"None", "none"}, {"True", "true"}, {"False", "false"}, {"and", "&"}, {"or", "|"}, {"not", "~"},
      {".", "a plain call, as in sum(x) or transpose(x, [1, 0])"}, {"return", "an assignment to the output's name"},
      {"float32", "f32"}, {"float64", "f64"}, {"int32", "i32"}, {"int64", "i64"}, {"uint8", "u8"},
      {"arcsin", "asin"}, {"arccos", "acos"}, {"arctan", "atan"}, {"arctan2", "atan2"}, {"arcsinh", "asinh"},
      {"arccosh", "acosh"}, {"arctanh", "atanh"}, {"concatenate", "concat"}, {"power", "pow"},
      {"median", "sort, and take the middle"}};
  // clang-format on
  const auto* found =
      std::ranges::find(spellings, word, &std::pair<std::string_view, std::string_view>::first);
  return found != std::end(spellings) ? fmt::format("; write {}", found->second) : "";
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  if (std::string usual = python_hint(name); !usual.empty()) return usual;
  size_t to_beat = std::min<size_t>(name.size() / 3, 2) + 1;
  std::string hint;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(name, candidate);
    if (distance >= to_beat) continue;
    to_beat = distance;
    hint = fmt::format("; did you mean {}?", candidate);
  }
  return hint;
}

}  // namespace primfuse::text
