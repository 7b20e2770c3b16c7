#pragma once

#include <map>

#include "measure/costs.h"
#include "measure/stopwatch.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {

/// A copy's bandwidth counts what it reads and what it writes.
enum class Traffic { copy, read };

/// What the machine that runs a library can do, measured on this many threads. A GPU, or a machine behind a
/// runner, measures only the copy, and its other limits are 0.
class MachineLimits {
 public:
  MachineLimits(const CompileOptions& options, const Variant& variant, int threads);

  /// Of independent multiply-adds in registers. The elements are f32.
  double ops_per_second(Multiplier multiplier);
  /// Of products of any u8 with any i8.
  double int8_ops_per_second();
  /// Of a loop that moves about this many bytes in all, and so lives in the same level of cache.
  double bytes_per_second(Traffic traffic, double bytes);
  /// The time that the tighter limit allows: the arithmetic, with the kernel's own instructions, or the
  /// memory.
  Seconds least_time(const Kernel& kernel, const LaunchCost& cost);

 private:
  bool runs_here() const { return !variant_.is_gpu() && options_.runner.empty(); }
  double measure(Traffic traffic, int64_t bytes) const;

  CompileOptions options_;
  const Variant& variant_;
  int threads_;
  std::map<Multiplier, double> peaks_;
  std::map<std::pair<Traffic, int64_t>, double> bandwidths_;
};

}  // namespace primfuse
