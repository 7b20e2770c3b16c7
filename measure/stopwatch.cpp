#include "measure/stopwatch.h"

#include <algorithm>
#include <thread>

namespace primfuse {
namespace {

Harness with_clocks(const Workload& workload, CompileOptions options, int threads) {
  options.clocks = true;
  return {compile(workload.plan, options), options, workload.inputs, threads, workload.plan.launches.size()};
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
    : workload_(workload), harness_(with_clocks(workload, options, threads)) {
  const Ints readings = harness_.read_clocks({});
  for (size_t i = 0; i < workload.plan.launches.size(); ++i) launch_counts_.push_back(readings[2 * i + 1]);
}

Timing Stopwatch::round(Seconds duration) {
  const auto half = std::chrono::duration_cast<std::chrono::nanoseconds>(duration / 2);
  const Ints wholes = harness_.time_calls(half);
  Timing timing{median(wholes), {}, std::ssize(wholes)};
  const std::vector<Launch>& launches = workload_.plan.launches;
  if (launches.empty()) return timing;
  const Ints readings = harness_.read_clocks(half);
  std::vector<Ints> samples(workload_.plan.kernels.size(), Ints(readings.size() / 2 / launches.size()));
  for (size_t i = 0; i < readings.size() / 2; ++i)
    samples[launches[i % launches.size()].kernel][i / launches.size()] += readings[2 * i];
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
