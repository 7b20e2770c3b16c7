// Replaces a set of files as one, so that an archive never stands beside the weights or header of another.

#include <deque>
#include <ranges>

#include "aot/compile.h"
#include "aot/workers/process.h"
#include "frontends/files.h"

namespace primfuse {
namespace {

namespace fs = std::filesystem;

/// Changes to names, which are undone unless they are kept.
class Changes {
 public:
  /// `stem` is a temporary name that nobody else has.
  explicit Changes(fs::path stem) : stem_(std::move(stem)) {}
  Changes(const Changes&) = delete;
  Changes& operator=(const Changes&) = delete;
  ~Changes() {
    for (const auto& [path, earlier] : std::views::reverse(changed_)) {
      std::error_code error;
      if (!kept_ && earlier.empty()) fs::remove(path, error);
      if (!kept_ && !earlier.empty()) fs::rename(earlier, path, error);
      if (!error) fs::remove(earlier, error);
    }
  }

  void remove(const fs::path& path) { save(path, false); }
  void replace(PendingFile& file) {
    save(file.path(), true);
    file.commit();
  }
  void keep() { kept_ = true; }

 private:
  /// Gives the file a second name. One that `stays` also keeps its first, where there are hard links.
  void save(const fs::path& path, bool stays) {
    fs::path earlier = path.parent_path() / fmt::format("{}-{}.tmp", stem_.string(), changed_.size());
    std::error_code error;
    if (fs::is_directory(path, error)) throw Error(path.string(), "cannot write it: it is a folder");
    error.clear();
    if (stays) fs::create_hard_link(path, earlier, error);
    if (!stays || error) fs::rename(path, earlier, error);
    if (error == std::errc::no_such_file_or_directory) {
      earlier.clear();
    } else if (error) {
      throw Error(path.string(), "cannot write it: " + error.message());
    }
    changed_.emplace_back(path, earlier);
  }

  fs::path stem_;
  std::vector<std::pair<fs::path, fs::path>> changed_;
  bool kept_ = false;
};

/// The first file is away while the others change. So if even this process is killed, a build finds it
/// missing and runs again.
void commit_all(std::deque<PendingFile>& pending, const std::vector<fs::path>& obsolete) {
  Changes changes(pending.front().temporary().stem());
  changes.remove(pending.front().path());
  for (const fs::path& path : obsolete) changes.remove(path);
  for (PendingFile& file : std::views::reverse(pending)) changes.replace(file);
  changes.keep();
}

}  // namespace

void write_files(const std::vector<NamedFile>& files, const fs::path& folder,
                 const std::vector<fs::path>& obsolete) {
  make_folder(folder);
  if (files.empty()) return;
  std::deque<PendingFile> pending;
  for (const NamedFile& file : files) {
    std::vector<std::span<const std::byte>> parts = {std::as_bytes(std::span(file.contents))};
    for (const Array& part : file.tail) parts.push_back(part.bytes());
    const PendingFile& written = pending.emplace_back(folder / file.name, parts);
    if (std::error_code error; fs::exists(written.path(), error)) written.start_writing_back();
  }
  const auto commit = [&] {
    detach();
    commit_all(pending, obsolete);
  };
  const Outcome outcome = run_processes({{commit}}).front();
  if (outcome.ok()) return;
  if (outcome.output.empty())
    throw Error(folder.string(), fmt::format("the process that renames the files {}", outcome));
  throw Error(outcome.output.substr(0, outcome.output.size() - 1));
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error(folder.string(), "cannot make the folder: " + error.message());
}

}  // namespace primfuse
