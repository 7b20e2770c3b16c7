#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aot/options.h"

namespace primfuse {

/// Work for a forked child. It fails if it throws, crashes or exits with a status other than 0.
struct Process {
  std::function<void()> body;
  std::optional<std::chrono::milliseconds> time_limit;
};

struct Outcome {
  enum class End { exited, signalled, timed_out };

  End end = End::exited;
  int code = 0;        ///< The exit status, or the signal.
  std::string output;  ///< Standard output and error, with the message of an exception.

  bool ok() const { return end == End::exited && code == 0; }
};

/// From a status of waitpid.
Outcome outcome_of(int status);
/// How it ended, and what it printed.
std::string to_text(const Outcome& outcome);

/// Throws Error if `who` was killed from outside or ran out of memory, which is no fault of its own.
void require_undisturbed(const Outcome& outcome, std::string_view who);
/// Likewise, and throws InternalError for any other failure.
void require_success(const Outcome& outcome, std::string_view who);

/// Runs each in a process of its own, as many at once as there are processors and quota for. No child
/// outlives its parent, unless it detaches.
std::vector<Outcome> run_processes(const std::vector<Process>& processes, const Progress& progress = {});

bool errors_go_to_terminal();

/// For the body of a Process: it now runs to its end, whatever happens to the parent or its process group.
void detach();
/// For the body of a Process: becomes the command, which is looked for in PATH.
[[noreturn]] void exec(const Command& command);
Outcome run_command(const Command& command);

}  // namespace primfuse
