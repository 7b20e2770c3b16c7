#include "measure/stopwatch.h"

#include <algorithm>
#include <thread>

#include "aot/bind_dims.h"

namespace primfuse {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t cache_line = 64;
constexpr size_t least_runs = 3;
constexpr size_t most_runs = 10'000;

Executable with_clocks(const Plan& plan, CompileOptions options) {
  options.clocks = true;
  return Executable(compile(plan, options), options.cc);
}

/// A block that starts on a cache line, as a careful caller's tensors do.
std::byte* aligned_block(size_t bytes, std::vector<Array>& owner) {
  const auto lines = static_cast<int64_t>(bytes / cache_line) + 2;
  std::byte* start = owner.emplace_back(DType::u64, Ints{lines, cache_line / 8}).bytes().data();
  return start + (-reinterpret_cast<uintptr_t>(start) % cache_line);
}

Seconds median(std::vector<Seconds> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

/// What `sample` gives, again and again.
template <typename Sample>
auto repeat_for(Seconds duration, Sample sample) {
  std::vector<decltype(sample())> samples;
  const auto end = Clock::now() + duration;
  while (samples.size() < least_runs || (samples.size() < most_runs && Clock::now() < end))
    samples.push_back(sample());
  return samples;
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

Stopwatch::Stopwatch(const Workload& workload, CompileOptions options, int threads)
    : workload_(workload),
      executable_(with_clocks(workload.plan, std::move(options))),
      run_(executable_.function<Executable::Run>("run")),
      clocks_(executable_.function<int64_t*>("clocks")),
      dims_(bind_dims(executable_.interface(), workload.inputs)),
      options_{.struct_size = sizeof(pf_options), .threads = threads} {
  outputs_ = executable_.run(workload.inputs, options_);
  for (const Array& input : workload.inputs) {
    std::byte* copy = aligned_block(input.bytes().size(), buffers_);
    std::ranges::copy(input.bytes(), copy);
    inputs_.push_back(copy);
  }
  for (const Array& output : outputs_) results_.push_back(aligned_block(output.bytes().size(), buffers_));
  options_.workspace_bytes =
      executable_.function<Executable::WorkspaceBytes>("workspace_bytes")(dims_.data(), &options_);
  options_.workspace = aligned_block(options_.workspace_bytes, buffers_);
  clocked_call();
}

void Stopwatch::call() {
  invariant(run_(dims_.data(), inputs_.data(), results_.data(), &options_) == PF_OK,
            "a call that succeeded succeeds again");
}

std::vector<Seconds> Stopwatch::clocked_call() {
  const std::vector<Launch>& launches = workload_.plan.launches;
  Ints readings(2 * launches.size());
  *clocks_ = readings.data();
  call();
  *clocks_ = nullptr;
  std::vector<Seconds> kernels(workload_.plan.kernels.size());
  launch_counts_.clear();
  for (size_t i = 0; i < launches.size(); ++i) {
    kernels[launches[i].kernel] += std::chrono::nanoseconds(readings[2 * i]);
    launch_counts_.push_back(readings[2 * i + 1]);
  }
  return kernels;
}

Timing Stopwatch::round(Seconds duration) {
  const std::vector<Seconds> wholes = repeat_for(duration / 2, [&] {
    const auto start = Clock::now();
    call();
    return Seconds(Clock::now() - start);
  });
  const auto clocked = repeat_for(duration / 2, [&] { return clocked_call(); });
  Timing timing{median(wholes), {}, std::ssize(wholes)};
  for (size_t k = 0; k < workload_.plan.kernels.size(); ++k) {
    std::vector<Seconds> samples;
    for (const std::vector<Seconds>& run : clocked) samples.push_back(run[k]);
    timing.kernels.push_back(median(samples));
  }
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
