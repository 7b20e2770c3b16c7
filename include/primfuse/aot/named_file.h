#pragma once

#include <string>
#include <vector>

#include "ir/array.h"

namespace primfuse {

/// A file in memory.
struct NamedFile {
  std::string name;
  std::string contents;
  /// Their bytes follow the contents. So weights go from a plan to the disk without another copy.
  std::vector<Array> tail;

  size_t size() const {
    size_t bytes = contents.size();
    for (const Array& part : tail) bytes += part.bytes().size();
    return bytes;
  }

  bool operator==(const NamedFile&) const = default;
};

}  // namespace primfuse
