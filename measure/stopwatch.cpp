#include "measure/stopwatch.h"

#include <algorithm>
#include <thread>

#include "aot/stages.h"

namespace primfuse {
namespace {

/// In NAME_clocks.
size_t pair_count(const Plan& plan) { return clock_of_found_dim(plan, plan.found_dims.size()); }

Harness with_clocks(const Workload& workload, CompileOptions options, int threads) {
  options.clocks = true;
  options.hints = workload.dims;
  return {compile(workload.plan, options), options, workload.inputs, threads, pair_count(workload.plan)};
}

Seconds median(Ints nanoseconds) {
  const auto middle = nanoseconds.begin() + std::ssize(nanoseconds) / 2;
  std::ranges::nth_element(nanoseconds, middle);
  return std::chrono::nanoseconds(*middle);
}

}  // namespace

void Timing::improve(const Timing& other) {
  if (runs == 0) {
    *this = other;
    return;
  }
  whole = std::min(whole, other.whole);
  for (size_t k = 0; k < kernels.size(); ++k) kernels[k] = std::min(kernels[k], other.kernels[k]);
  runs += other.runs;
}

Stopwatch::Stopwatch(const Workload& workload, const CompileOptions& options, int threads)
    : workload_(workload), harness_(with_clocks(workload, options, threads)), dims_(workload.dims) {
  const Ints readings = harness_.read_clocks({});
  const size_t launches = workload.plan.launches.size();
  for (size_t i = 0; i < launches; ++i) launch_counts_.push_back(readings[2 * i + 1]);
  const size_t first_chore = clock_of(workload.plan, {});
  for (size_t i = launches; i < first_chore; ++i) fallbacks_.push_back(readings[2 * i] != 0);
  for (size_t i = first_chore; i < first_chore + std::size(chore_names); ++i)
    launch_counts_.push_back(readings[2 * i + 1]);
  for (size_t i = 0; i < workload.plan.found_dims.size(); ++i)
    dims_[workload.plan.found_dims[i]->name] = readings[2 * clock_of_found_dim(workload.plan, i)];
}

Timing Stopwatch::round(Seconds duration) {
  const auto half = std::chrono::duration_cast<std::chrono::nanoseconds>(duration / 2);
  const Ints wholes = harness_.time_calls(half);
  Timing timing{median(wholes), {}, std::ssize(wholes)};
  const std::vector<Launch>& launches = workload_.plan.launches;
  const Ints readings = harness_.read_clocks(half);
  const size_t pairs = pair_count(workload_.plan);
  const size_t runs = readings.size() / 2 / pairs;
  const size_t timed = clock_of_found_dim(workload_.plan, 0);
  std::vector<Ints> samples(timed - launches.size(), Ints(runs));
  for (size_t run = 0; run < runs; ++run) {
    for (size_t i = 0; i < launches.size(); ++i)
      samples[launches[i].kernel][run] += readings[2 * (run * pairs + i)];
    for (size_t i = clock_of(workload_.plan, {}); i < timed; ++i)
      samples[i - launches.size()][run] = readings[2 * (run * pairs + i)];
  }
  for (const Ints& own : samples) timing.kernels.push_back(median(own));
  return timing;
}

std::vector<Timing> race(const std::vector<Stopwatch*>& entrants, int rounds, Seconds round_duration) {
  std::vector<Timing> timings(entrants.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < entrants.size(); ++i) {
      // Each library has its own threads, and those of the one before spin for a moment.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      timings[i].improve(entrants[i]->round(round_duration));
    }
  }
  return timings;
}

}  // namespace primfuse
