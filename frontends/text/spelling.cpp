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

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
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
