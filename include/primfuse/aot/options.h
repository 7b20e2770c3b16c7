#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "machine/quantization.h"
#include "machine/target.h"
#include "machine/tuning.h"

namespace primfuse {

/// A program and its arguments. No shell ever sees them.
using Command = std::vector<std::string>;
/// If set, it is called each time that a piece of work ends.
using Progress = std::function<void(size_t done, size_t total)>;

/// A command from text such as `ccache gcc`, or from the path of a program.
Command command_of(const std::string& text);
/// $CC, or else cc; for another platform, its usual cross compiler.
Command default_c_compiler(Target target = portable_target);

struct CompileOptions {
  std::string name;  ///< Of the library. If empty, it comes from the graph's.
  Target target = portable_target;
  Scheduler scheduler = Scheduler::automatic;
  DimValues hints;  ///< The sizes that Halide's autoschedulers schedule for.
  Command cc = default_c_compiler();
  Command runner;  ///< Goes before a program for the target, to run it. If empty, the program runs here.
  std::map<std::string, std::string> states;  ///< From an input to the output that may share its buffer.
  uint64_t seed = 0;                          ///< For the commands that run a model with random ops.
  bool fuse = true;                           ///< Otherwise each primitive is a kernel of its own.
  bool replaceable_weights = false;           ///< Even those of one value stay out of the kernels.
  bool external_weights = false;              ///< They go to NAME.weights, and are replaceable.
  Quantization quantize;                      ///< The only option that changes the results.
  Tuning tuning;                              ///< Goes before `scheduler`, for the kernels that it has.
  /// The library exports `int64_t *NAME_clocks`. While that is set, each launch adds its nanoseconds and 1 to
  /// its own pair of elements there. A pair for each kernel follows, whose first becomes 1 if our schedule
  /// runs in place of one of Halide's.
  bool clocks = false;
  /// For one variant of one kernel. After it, that variant gets our schedule.
  std::chrono::milliseconds autoscheduler_time_limit = std::chrono::minutes(2);
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  Progress progress;  ///< Of the kernels that the cache lacks.
  /// From an input to the output that takes its place in the next call. Both then stay in pf_options.carry.
  std::map<std::string, std::string> carries;
};

}  // namespace primfuse
