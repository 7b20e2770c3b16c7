#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "aot/process.h"
#include "aot/target.h"
#include "passes/plan.h"

namespace primfuse {

/// A C compiler's command from text such as `ccache gcc`, or from the path of a program.
Command c_compiler_command(const std::string& text);
/// $CC, or else cc.
Command default_c_compiler();

struct CompileOptions {
  std::string name;  ///< Of the library. If empty, it comes from the graph's.
  Target target = portable_target;
  Scheduler scheduler = Scheduler::automatic;
  DimValues hints;  ///< The sizes that Halide's autoschedulers schedule for.
  Command cc = default_c_compiler();
  PlanOptions plan;
  /// For one variant of one kernel. After it, that variant gets our schedule.
  std::chrono::milliseconds autoscheduler_time_limit = std::chrono::minutes(2);
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

}  // namespace primfuse
