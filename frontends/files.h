#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace primfuse {

// Everything here throws Error with the path and the system's reason.

std::string read_file(const std::filesystem::path& path);
/// Refuses UTF-16 and UTF-32 as such.
std::string read_text_file(const std::filesystem::path& path);

/// Writes under a temporary name and renames, so that a failure leaves the old file whole.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// A file that is written, from these parts, under a temporary name. It is removed unless it is committed.
class PendingFile {
 public:
  PendingFile(std::filesystem::path path, std::span<const std::span<const std::byte>> parts);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// A rename over another file would wait for this.
  void start_writing_back() const;
  /// Gives it its name.
  void commit();

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& temporary() const { return temporary_; }

  /// Starts each temporary name.
  static constexpr std::string_view prefix = ".primfuse-";

 private:
  std::filesystem::path path_, temporary_;
};

/// A regular file, for reading in parts. A Git LFS pointer is refused as such.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  int64_t size() const { return size_; }
  /// Fills all of `into`.
  void read(int64_t offset, std::span<std::byte> into) const;
  std::string read(int64_t offset, int64_t count) const;
  /// Does as `read` at any later time. It keeps no descriptor, and refuses a file that has changed since.
  std::function<void(std::span<std::byte>)> reader_at(int64_t offset) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace primfuse
