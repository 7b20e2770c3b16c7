#include "aot/workers/cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <charconv>
#include <cstdlib>
#include <map>

#include "frontends/files.h"
#include "ir/error.h"
#include "ir/format.h"

namespace primfuse {
namespace {

/// An entry is the digest of its contents, and then the contents.
constexpr size_t digest_length = 32;
constexpr std::string_view extension = ".pfcache";

std::string entry_name(std::string_view key) { return digest(key).append(extension); }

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
  const char* variable = std::getenv("PRIMFUSE_CACHE_MB");
  if (!variable || !*variable) return Cache(folder);
  const std::string_view text = variable;
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
  if (error != std::errc() || end != text.end())
    throw UsageError(fmt::format("PRIMFUSE_CACHE_MB must be a whole number, but is {}", quoted_text(text)));
  return Cache(megabytes == 0 ? "" : folder, megabytes * uint64_t{1'000'000});
}

std::optional<std::string> Cache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const std::filesystem::path path = folder_ / entry_name(key);
    const std::string entry = read_file(path);
    if (entry.size() < digest_length) return std::nullopt;
    std::string contents = entry.substr(digest_length);
    if (!entry.starts_with(digest(contents))) return std::nullopt;
    std::error_code ignored;
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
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
    write_file(folder_ / entry_name(key), digest(contents).append(contents));
    // Listing the folder is slow, so it happens about once for each 32nd of the limit that is written.
    if (XXH3_64bits(key.data(), key.size()) % (limit_ / 32 + 1) < contents.size() + digest_length) trim();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Cache::trim() const {
  namespace fs = std::filesystem;
  std::multimap<fs::file_time_type, std::pair<fs::path, uint64_t>, std::greater<>> newest_first;
  std::error_code error;
  for (fs::directory_iterator next(folder_, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    // The folder may hold files that are not ours.
    const std::string name = next->path().filename();
    if (!name.ends_with(extension) && !name.starts_with(PendingFile::prefix)) continue;
    std::error_code gone;
    const uint64_t bytes = next->file_size(gone);
    if (!gone) newest_first.emplace(next->last_write_time(gone), std::pair(next->path(), bytes));
  }
  uint64_t total = 0;
  for (const auto& [time, file] : newest_first) {
    total += file.second;
    if (total > limit_ - limit_ / 8) fs::remove(file.first, error);
  }
}

}  // namespace primfuse
