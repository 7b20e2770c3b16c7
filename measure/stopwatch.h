#pragma once

#include <chrono>

#include "aot/run/harness.h"
#include "measure/workload.h"

namespace primfuse {

using Seconds = std::chrono::duration<double>;

/// Times within one call of a model.
struct Timing {
  Seconds whole{};
  std::vector<Seconds>
      kernels;  ///< For each of the plan's kernels and then each Chore, the sum over its calls.
  int64_t runs = 0;

  /// Keeps the lesser of each time: the noise of a machine only ever adds.
  void improve(const Timing& other);
};

/// A workload that is compiled and started, with a clock around each launch.
class Stopwatch {
 public:
  /// Runs it once. Throws Error if the library returns one.
  Stopwatch(const Workload& workload, const CompileOptions& options, int threads);

  const std::vector<Array>& outputs() const { return harness_.outputs(); }
  const Variant& variant() const { return harness_.variant(); }
  int threads() const { return harness_.threads(); }
  /// For each launch and then each Chore, how often one call of the model makes it.
  const Ints& launch_counts() const { return launch_counts_; }
  /// The workload's, and the last value of each found dim.
  const DimValues& dims() const { return dims_; }
  /// Whether our schedule ran, for all or some of the kernel's calls, where one of Halide's was asked for.
  bool fell_back(size_t kernel) const { return fallbacks_[kernel]; }

  /// The medians over the runs that fit in about this time, and at least three. The whole is timed with the
  /// clocks off, and each kernel in its place within the model.
  Timing round(Seconds duration);

 private:
  const Workload& workload_;
  Harness harness_;
  DimValues dims_;
  Ints launch_counts_;
  std::vector<bool> fallbacks_;
};

/// Lets the stopwatches take turns, so that a change in the machine's speed hits all alike.
std::vector<Timing> race(const std::vector<Stopwatch*>& entrants, int rounds, Seconds round_duration);

}  // namespace primfuse
