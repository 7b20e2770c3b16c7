#pragma once

#include <functional>

#include "measure/stopwatch.h"

namespace primfuse {

struct TuningProgress {
  Tuning best;                       ///< Only the kernels that something made faster than their default.
  double fraction_done;              ///< Of the budget or of the candidates, whichever is further on.
  int candidates;                    ///< Measured so far, over all kernels.
  double speedup;                    ///< Of the kernels together.
  const Variant* variant = nullptr;  ///< What the machine chose, once it has run.
};

struct TunerSettings {
  Seconds budget;
  int threads = 0;
  /// Called after each trial.
  std::function<void(const TuningProgress&)> report = [](const TuningProgress&) {};
  /// Ends the search early. A worker that fails once this is true is no error.
  std::function<bool()> is_interrupted = [] { return false; };
};

/// Searches our schedules' knobs, and then Halide's autoschedulers, for each kernel. A trial
/// changes every kernel at once, is checked against the default's results, and races the default.
TuningProgress tune(const Workload& workload, const CompileOptions& options, const TunerSettings& settings);

}  // namespace primfuse
