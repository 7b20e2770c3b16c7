#include "aot/workers/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "ir/error.h"

namespace primfuse {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = std::filesystem::absolute(chosen && *chosen ? chosen : "/tmp");
  std::string name = parent / "primfuse-XXXXXX";
  if (!mkdtemp(name.data())) {
    fail("cannot make a folder in {}: {}; TMPDIR names another place", parent.string(), std::strerror(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace primfuse
