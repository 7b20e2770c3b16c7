#pragma once

#include <map>

#include "measure/costs.h"
#include "measure/stopwatch.h"

namespace primfuse {

/// What the machine that runs a library can do, measured on this many threads.
class MachineLimits {
 public:
  MachineLimits(const CompileOptions& options, const Variant& variant, int threads);

  /// Of independent f32 multiply-adds in registers. 0 for a GPU or behind a runner, where it is not measured.
  double flops_per_second() const { return flops_per_second_; }
  /// Of a copy that reads and writes about this many bytes in all, and so lives in the same level of cache.
  double bytes_per_second(double bytes);
  /// The time that the tighter of the two limits allows.
  Seconds least_time(const LaunchCost& cost);

 private:
  double measure_copy(int64_t length) const;

  CompileOptions options_;
  int threads_;
  double flops_per_second_;
  std::map<int64_t, double> bandwidths_;
};

}  // namespace primfuse
