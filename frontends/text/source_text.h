#pragma once

#include <string>
#include <string_view>

namespace primfuse::text {

struct Place {
  int line = 0;
  size_t offset = 0;  ///< From the start of the file.
};

/// A .pf file, for the errors that point into it.
struct SourceText {
  std::string file, contents;

  /// `file:line`
  std::string location(Place place) const;
  /// For Error::showing.
  std::string excerpt(Place place) const;
  [[noreturn]] void reject(Place place, std::string_view message) const;
};

}  // namespace primfuse::text
