#include "frontends/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "ir/error.h"

namespace primfuse {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void cannot(std::string_view verb, const fs::path& path, std::string_view reason) {
  throw Error(path.string(), fmt::format("cannot {} it: {}", verb, reason));
}

std::error_code write_in_place(const fs::path& path, std::span<const std::span<const std::byte>> parts) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (!file) return last_error();
  std::error_code error;
  for (const std::span<const std::byte> part : parts) {
    if (!error && !part.empty() && std::fwrite(part.data(), part.size(), 1, file) != 1) error = last_error();
  }
  if (std::fclose(file) != 0 && !error) error = last_error();
  return error;
}

/// Differs for a file that was rewritten or replaced. Its time alone may not, as in a reproducible archive.
std::array<int64_t, 4> version_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return {static_cast<int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

std::string read_file(const fs::path& path) {
  const InputFile file(path);
  return file.read(0, file.size());
}

std::string read_text_file(const fs::path& path) {
  std::string text = read_file(path);
  // Without a byte order mark, the first character is ASCII and so has a byte of zero.
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') < 2)
    throw Error(path.string() + ":1", "the file is in UTF-16 or UTF-32; save it as UTF-8");
  return text;
}

void write_file(const fs::path& path, std::string_view contents) {
  const std::span<const std::byte> whole = std::as_bytes(std::span(contents));
  PendingFile(path, {&whole, 1}).commit();
}

PendingFile::PendingFile(fs::path path, std::span<const std::span<const std::byte>> parts)
    : path_(std::move(path)) {
  // Processes in different containers may share a folder and an id.
  temporary_ = path_.parent_path() / fmt::format("{}{}-{:08x}.tmp", prefix, getpid(), std::random_device()());
  if (const std::error_code error = write_in_place(temporary_, parts)) {
    unlink(temporary_.c_str());
    cannot("write", path_, error.message());
  }
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::start_writing_back() const {
  const int file = open(temporary_.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
  close(file);
}

void PendingFile::commit() {
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) cannot("write", path_, last_error().message());
  temporary_.clear();
}

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  size_ = static_cast<int64_t>(fs::file_size(path_, error));
  if (error == std::errc::not_supported) cannot("read", path_, "it is not a regular file");
  if (error) cannot("read", path_, error.message());
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) cannot("read", path_, last_error().message());
  constexpr std::string_view pointer = "version https://git-lfs";
  std::string start(pointer.size(), ' ');
  if (pread(descriptor_, start.data(), start.size(), 0) > 0 && start == pointer) {
    close(descriptor_);
    throw Error(path_.string(),
                "is a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`");
  }
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(int64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot("read", path_, last_error().message());
    if (count == 0) cannot("read", path_, fmt::format("it ends early, after {} bytes", offset));
    offset += count;
    into = into.subspan(count);
  }
}

std::string InputFile::read(int64_t offset, int64_t count) const {
  std::string text(count, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::function<void(std::span<std::byte>)> InputFile::reader_at(int64_t offset) const {
  return [path = fs::absolute(path_), version = version_of(descriptor_), offset](std::span<std::byte> into) {
    const InputFile file(path);
    file.read(offset, into);
    if (version_of(file.descriptor_) != version)
      cannot("read", path, "it has changed since the model was loaded");
  };
}

}  // namespace primfuse
