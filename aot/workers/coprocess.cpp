#include "aot/workers/coprocess.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "frontends/files.h"
#include "ir/error.h"

namespace primfuse {
namespace {

[[noreturn]] void become(const Command& command, int socket, const std::filesystem::path& errors) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int file = open(errors.c_str(), O_WRONLY | O_CLOEXEC);
  if (dup2(socket, STDIN_FILENO) < 0 || dup2(socket, STDOUT_FILENO) < 0 || dup2(file, STDERR_FILENO) < 0)
    _exit(1);
  try {
    exec(command);
  } catch (const std::exception& error) {
    dprintf(STDERR_FILENO, "%s\n", error.what());
  }
  _exit(1);
}

}  // namespace

Coprocess::Coprocess(const Command& command) {
  write_file(folder_ / "errors", "");
  // Unlike a pipe, a socket can be written without the risk of SIGPIPE.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    fail("cannot make a socket: {}", std::strerror(errno));
  id_ = fork();
  if (id_ == 0) become(command, ends[1], folder_ / "errors");
  const int fork_error = errno;
  close(ends[1]);
  socket_ = ends[0];
  if (id_ < 0) {
    close(socket_);
    fail("cannot start a process: {}", std::strerror(fork_error));
  }
}

void Coprocess::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
}

bool Coprocess::read(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
  return true;
}

Outcome Coprocess::finish() {
  if (id_ < 0) return {};
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  int status = W_EXITCODE(1, 0);
  for (const int id = std::exchange(id_, -1); waitpid(id, &status, WNOHANG) == 0;) {
    if (std::chrono::steady_clock::now() > deadline) kill(id, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  Outcome outcome = outcome_of(status);
  std::error_code missing;
  if (std::filesystem::exists(folder_ / "errors", missing)) outcome.output = read_file(folder_ / "errors");
  return outcome;
}

}  // namespace primfuse
