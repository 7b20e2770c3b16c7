#include "measure/limits.h"

#include <algorithm>
#include <cmath>

#include "decomp/elementwise.h"
#include "ir/prim.h"
#include "measure/peak.h"

namespace primfuse {
namespace {

/// A kernel counts as only reading if it writes less than this share of its bytes.
constexpr double few_writes = 1.0 / 16;
/// One core needs several streams to read at its full bandwidth.
constexpr int read_streams = 8;
constexpr int64_t summed_row = 512;

Graph graph_with(Traffic traffic) {
  Graph graph("traffic");
  const Dim n = graph.dim("n");
  if (traffic == Traffic::copy) {
    graph.output("y", graph.input("x", {DType::f32, {n}}));
    return graph;
  }
  const auto stream = [&](int i) {
    return graph.input(fmt::format("x{}", i), {DType::f32, {n, summed_row}});
  };
  Tensor terms = stream(0);
  for (int i = 1; i < read_streams; ++i) terms = terms + stream(i);
  graph.output("y", prim::reduce(ScalarOp::add, terms, {1}));
  return graph;
}

}  // namespace

MachineLimits::MachineLimits(const CompileOptions& options, const Variant& variant, int threads)
    : options_{.name = "traffic", .target = options.target, .cc = options.cc, .runner = options.runner},
      variant_(variant),
      threads_(threads) {}

double MachineLimits::ops_per_second(Multiplier multiplier) {
  if (!runs_here()) return 0;
  if (!peaks_.contains(multiplier)) peaks_[multiplier] = peak_ops(variant_, multiplier, threads_);
  return peaks_[multiplier];
}

double MachineLimits::int8_ops_per_second() {
  return ops_per_second(variant_.dots_bytes() ? Multiplier::bytes : Multiplier::pairs);
}

double MachineLimits::measure(Traffic traffic, int64_t bytes) const {
  const Graph graph = graph_with(traffic);
  const int64_t n =
      bytes / byte_size(DType::f32) / (traffic == Traffic::copy ? 2 : read_streams * summed_row);
  const std::vector<std::optional<Array>> none_given(graph.inputs().size());
  const Workload workload = make_workload(make_plan(graph), none_given, {{"n", n}});
  Stopwatch stopwatch(workload, options_, threads_);
  constexpr int rounds = 5;
  return cost_of(workload.plan, workload.plan.launches.at(0), workload.dims).bytes /
         race({&stopwatch}, rounds, Seconds(0.01))[0].kernels[0].count();
}

double MachineLimits::bytes_per_second(Traffic traffic, double bytes) {
  if (traffic == Traffic::read && !runs_here()) return 0;
  // Powers of four, from the first level of cache to beyond the last.
  const double exponent = std::clamp(std::round(std::log2(std::max(bytes, 1.0)) / 2), 7.0, 14.0);
  const std::pair key(traffic, static_cast<int64_t>(std::pow(4, exponent)));
  if (!bandwidths_.contains(key)) bandwidths_[key] = measure(traffic, key.second);
  return bandwidths_[key];
}

Seconds MachineLimits::least_time(const Kernel& kernel, const LaunchCost& cost) {
  const auto time_for = [&](double ops, Multiplier multiplier) {
    const double peak = ops_per_second(multiplier);
    return peak > 0 ? ops / peak : 0;
  };
  double arithmetic = time_for(cost.flops, Multiplier::elements);
  if (cost.integer_ops > 0 && runs_here())
    arithmetic += time_for(cost.integer_ops,
                           std::get<DotTiling>(plan_versions(kernel, variant_).at(0).tiling).multiplier);
  const bool only_reads = runs_here() && cost.written_bytes < few_writes * cost.bytes;
  return Seconds(std::max(
      arithmetic, cost.bytes / bytes_per_second(only_reads ? Traffic::read : Traffic::copy, cost.bytes)));
}

}  // namespace primfuse
