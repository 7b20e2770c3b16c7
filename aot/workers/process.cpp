#include "aot/workers/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>

#include "ir/error.h"
#include "ir/format.h"
#include "runtime/cpu.h"

namespace primfuse {
namespace {

using Clock = std::chrono::steady_clock;

[[noreturn]] void fail_with_errno(std::string_view what) { fail("{}: {}", what, std::strerror(errno)); }

/// Never unwinds or runs destructors: the objects on the stack belong to the parent.
[[noreturn]] void child_main(const Process& process, const pf_v2_processors& processors, int output,
                             pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0) _exit(1);
  pf_v2_use_processors(&processors);
  try {
    process.body();
    _exit(0);
  } catch (const std::exception& error) {
    dprintf(STDERR_FILENO, "%s\n", error.what());
  } catch (...) {
    dprintf(STDERR_FILENO, "an exception of unknown type\n");
  }
  _exit(1);
}

/// A running process, which writes to a pipe. The pipe's end is the sign that it is done.
class Child {
 public:
  Child(const Process& process, const pf_v2_processors& processors, Outcome& outcome)
      : outcome_(outcome),
        deadline_(process.time_limit ? Clock::now() + *process.time_limit : Clock::time_point::max()) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("cannot make a pipe");
    const pid_t parent = getpid();
    id_ = fork();
    if (id_ == 0) child_main(process, processors, ends[1], parent);
    const int fork_error = errno;
    close(ends[1]);
    pipe_ = ends[0];
    if (id_ < 0) {
      close(pipe_);
      fail("cannot start a process: {}", std::strerror(fork_error));
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (!reaped_) stop();
    close(pipe_);
  }

  int pipe() const { return pipe_; }
  Clock::time_point deadline() const { return deadline_; }

  /// Returns whether the outcome is complete.
  bool advance(bool readable) {
    if (readable && !read_some()) {
      reap();
    } else if (Clock::now() >= deadline_) {
      stop();
      outcome_.end = Outcome::End::timed_out;
    }
    return reaped_;
  }

 private:
  bool read_some() {
    char buffer[16384];
    const ssize_t count = read(pipe_, buffer, sizeof buffer);
    if (count > 0) outcome_.output.append(buffer, count);
    return count > 0 || (count < 0 && errno == EINTR);
  }

  void stop() {
    kill(id_, SIGKILL);
    reap();
  }

  void reap() {
    // If the status is lost, as when SIGCHLD is ignored, the work cannot be trusted.
    int status = W_EXITCODE(1, 0);
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    const Outcome ended = outcome_of(status);
    outcome_.end = ended.end;
    outcome_.code = ended.code;
    reaped_ = true;
  }

  Outcome& outcome_;
  Clock::time_point deadline_;
  pid_t id_ = -1;
  int pipe_ = -1;
  bool reaped_ = false;
};

/// Waits until a child writes, ends or runs out of time, and removes those that are done.
void wait_for_any(std::list<Child>& children) {
  std::vector<pollfd> pipes;
  Clock::time_point deadline = Clock::now() + std::chrono::hours(1);
  for (const Child& child : children) {
    pipes.push_back({child.pipe(), POLLIN, 0});
    deadline = std::min(deadline, child.deadline());
  }
  const int64_t wait = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  if (poll(pipes.data(), pipes.size(), std::max<int64_t>(wait, 0)) < 0 && errno != EINTR) {
    fail_with_errno("cannot wait for a process");
  }
  auto child = children.begin();
  for (const pollfd& pipe : pipes) {
    child = child->advance(pipe.revents != 0) ? children.erase(child) : std::next(child);
  }
}

}  // namespace

Outcome outcome_of(int status) {
  if (WIFSIGNALED(status)) return {Outcome::End::signalled, WTERMSIG(status)};
  return {Outcome::End::exited, WEXITSTATUS(status)};
}

std::string to_text(const Outcome& outcome) {
  std::string text = "ran out of time";
  if (outcome.end == Outcome::End::exited) text = fmt::format("exited with status {}", outcome.code);
  if (outcome.end == Outcome::End::signalled) text = fmt::format("was ended by {}", strsignal(outcome.code));
  const std::string output = outcome.output.substr(0, outcome.output.find_last_not_of(" \n") + 1);
  return output.empty() ? text : fmt::format("{}:\n{}", text, output);
}

void require_undisturbed(const Outcome& outcome, std::string_view who) {
  if (outcome.ok()) return;
  const auto ended_by = [&](int signal) {
    return outcome.end == Outcome::End::signalled && outcome.code == signal;
  };
  const auto says = [&](std::string_view words) { return outcome.output.find(words) != std::string::npos; };
  // GCC and Clang run a program of their own, and report its end in these words.
  constexpr std::string_view lack_of_memory[] = {"Killed signal", "command: Killed", "bad_alloc",
                                                 "out of memory", "memory exhausted"};
  if (ended_by(SIGKILL) || std::ranges::any_of(lack_of_memory, says))
    fail("{} {}\nThe usual cause is a lack of memory. On fewer CPUs, as under taskset, a compile needs less.",
         who, outcome);
  if (std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU}, ended_by))
    fail("{} {}", who, outcome);
}

void require_success(const Outcome& outcome, std::string_view who) {
  require_undisturbed(outcome, who);
  if (!outcome.ok()) throw InternalError(fmt::format("{} {}", who, outcome));
}

std::vector<Outcome> run_processes(const std::vector<Process>& processes, const Progress& progress) {
  // Otherwise a child that flushes would print the parent's text.
  std::fflush(nullptr);
  pf_v2_processors processors;
  const size_t cores = pf_v2_find_processors(&processors);
  std::vector<Outcome> outcomes(processes.size());
  std::list<Child> children;
  for (size_t started = 0; started < processes.size() || !children.empty();) {
    for (; started < processes.size() && children.size() < cores; ++started)
      children.emplace_back(processes[started], processors, outcomes[started]);
    wait_for_any(children);
    if (progress) progress(started - children.size(), processes.size());
  }
  return outcomes;
}

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

void detach() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();
  prctl(PR_SET_PDEATHSIG, 0);
}

void exec(const Command& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(command.at(0).c_str(), arguments.data());
  fail_with_errno("cannot run " + command[0]);
}

Outcome run_command(const Command& command) {
  return run_processes({{[&] { exec(command); }}}).front();
}

}  // namespace primfuse
