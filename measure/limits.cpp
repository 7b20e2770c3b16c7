#include "measure/limits.h"

#include <algorithm>
#include <cmath>

#include "measure/peak.h"

namespace primfuse {

MachineLimits::MachineLimits(const CompileOptions& options, const Variant& variant, int threads)
    : options_{.name = "copy", .target = options.target, .cc = options.cc, .runner = options.runner},
      threads_(threads),
      flops_per_second_(variant.is_gpu() || !options.runner.empty() ? 0 : peak_flops(variant, threads)) {}

double MachineLimits::measure_copy(int64_t length) const {
  Graph graph("copy");
  graph.output("y", graph.input("x", {DType::f32, {graph.dim("n")}}));
  const Workload workload = make_workload(make_plan(graph), {std::nullopt}, {{"n", length}});
  Stopwatch stopwatch(workload, options_, threads_);
  constexpr int rounds = 5;
  return cost_of(workload.plan, workload.plan.launches.at(0), workload.dims).bytes /
         race({&stopwatch}, rounds, Seconds(0.01))[0].kernels[0].count();
}

double MachineLimits::bytes_per_second(double bytes) {
  // Powers of four, from the first level of cache to beyond the last.
  const double exponent = std::clamp(std::round(std::log2(std::max(bytes, 1.0)) / 2), 7.0, 14.0);
  const auto length = static_cast<int64_t>(std::pow(4, exponent)) / 8;
  if (!bandwidths_.contains(length)) bandwidths_[length] = measure_copy(length);
  return bandwidths_[length];
}

Seconds MachineLimits::least_time(const LaunchCost& cost) {
  return Seconds(std::max(flops_per_second_ > 0 ? cost.flops / flops_per_second_ : 0,
                          cost.bytes / bytes_per_second(cost.bytes)));
}

}  // namespace primfuse
