#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace primfuse {

/// A 128-bit hash, in hexadecimal.
std::string digest(std::string_view bytes);

/// Files by a key that decides their contents. Any number of processes may share a folder. An entry
/// that is damaged, or that cannot be read or written, is a miss.
class Cache {
 public:
  static constexpr uint64_t default_limit = 1'000'000'000;

  /// In PRIMFUSE_CACHE_DIR, or else in primfuse/ under XDG_CACHE_HOME or ~/.cache. PRIMFUSE_CACHE_MB
  /// limits it. Throws UsageError if that is no number.
  static Cache from_environment();
  /// An empty path keeps nothing.
  explicit Cache(std::filesystem::path folder, uint64_t limit = default_limit)
      : folder_(std::move(folder)), limit_(limit) {}

  std::optional<std::string> find(std::string_view key) const;
  /// Returns whether the entry was written. Beyond the limit, those that were used longest ago go.
  bool store(std::string_view key, std::string_view contents) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  uint64_t limit_;
};

}  // namespace primfuse
