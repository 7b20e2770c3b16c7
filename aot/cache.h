#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace primfuse {

/// A 128-bit hash, in hexadecimal.
std::string digest(std::string_view bytes);

/// Files by a key that decides their contents. Any number of processes may share a folder. Nothing here
/// throws: an entry that is damaged, or that cannot be read or written, is a miss.
class Cache {
 public:
  /// In PRIMFUSE_CACHE_DIR, or else in primfuse/ under XDG_CACHE_HOME or ~/.cache.
  static Cache from_environment();
  /// An empty path keeps nothing.
  explicit Cache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(std::string_view key) const;
  /// Returns whether the entry was written.
  bool store(std::string_view key, std::string_view contents) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace primfuse
