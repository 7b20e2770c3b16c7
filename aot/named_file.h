#pragma once

#include <string>

namespace primfuse {

/// A file in memory.
struct NamedFile {
  std::string name;
  std::string contents;

  bool operator==(const NamedFile&) const = default;
};

}  // namespace primfuse
