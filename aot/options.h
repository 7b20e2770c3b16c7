#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "aot/target.h"
#include "aot/tuning.h"
#include "aot/workers/process.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// A command from text such as `ccache gcc`, or from the path of a program.
Command command_of(const std::string& text);
/// $CC, or else cc; for AArch64 from another architecture, Debian's cross compiler.
Command default_c_compiler(Target target = portable_target);

struct CompileOptions {
  std::string name;  ///< Of the library. If empty, it comes from the graph's.
  Target target = portable_target;
  Scheduler scheduler = Scheduler::automatic;
  DimValues hints;  ///< The sizes that Halide's autoschedulers schedule for.
  Command cc = default_c_compiler();
  Command runner;  ///< Goes before a program for the target, to run it. If empty, the program runs here.
  PlanOptions plan;
  bool external_weights = false;  ///< They go to NAME.weights, and not into the archive.
  Tuning tuning;                  ///< Goes before `scheduler`, for the kernels that it has.
  /// The library exports `int64_t *NAME_clocks`. While that is set, each launch adds its nanoseconds and 1 to
  /// its own pair of elements there. A pair for each kernel follows, whose first becomes 1 if our schedule
  /// runs in place of one of Halide's.
  bool clocks = false;
  /// For one variant of one kernel. After it, that variant gets our schedule.
  std::chrono::milliseconds autoscheduler_time_limit = std::chrono::minutes(2);
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  Progress progress;  ///< Of the kernels that the cache lacks.
};

/// `options.plan`, fitted to the target and to where the weights go.
inline PlanOptions plan_options(const CompileOptions& options) {
  PlanOptions plan = options.plan;
  plan.for_gpu = is_gpu(options.target);
  plan.replaceable_weights = plan.replaceable_weights || options.external_weights;
  return plan;
}

}  // namespace primfuse
