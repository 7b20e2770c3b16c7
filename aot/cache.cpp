#include "aot/cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdlib>

#include "frontends/files.h"
#include "ir/error.h"

namespace primfuse {
namespace {

/// An entry is the digest of its contents, and then the contents.
constexpr size_t digest_length = 32;

std::filesystem::path folder_in(const char* variable, const char* subfolder) {
  const char* value = std::getenv(variable);
  return value && *value ? std::filesystem::path(value) / subfolder : std::filesystem::path();
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Cache Cache::from_environment() {
  std::filesystem::path folder = folder_in("PRIMFUSE_CACHE_DIR", "");
  if (folder.empty()) folder = folder_in("XDG_CACHE_HOME", "primfuse");
  if (folder.empty()) folder = folder_in("HOME", ".cache/primfuse");
  return Cache(folder);
}

std::optional<std::string> Cache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const std::string entry = read_file(folder_ / digest(key));
    if (entry.size() < digest_length) return std::nullopt;
    std::string contents = entry.substr(digest_length);
    if (!entry.starts_with(digest(contents))) return std::nullopt;
    return contents;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool Cache::store(std::string_view key, std::string_view contents) const {
  if (folder_.empty()) return false;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    write_file(folder_ / digest(key), digest(contents).append(contents));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace primfuse
