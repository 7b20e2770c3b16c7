#include <cstdio>
#include <deque>

#include "aot/stages.h"
#include "cli/commands/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/inputs.h"
#include "measure/limits.h"

namespace primfuse {
namespace {

constexpr int rounds = 7;
constexpr Seconds round_duration{0.05};
/// More than any cache holds.
constexpr double memory_sized = 1U << 28U;

struct Entrant {
  std::string name;
  CompileOptions options;
};

/// A tuning file adds an entrant, and leaves the others untuned.
std::vector<Entrant> entrants_of(const Request& request) {
  std::vector<Entrant> entrants;
  if (!request.tuning.empty()) entrants.push_back({"tuned", request.options});
  for (const Scheduler scheduler : request.schedulers) {
    Entrant& entrant = entrants.emplace_back(Entrant{std::string(to_text(scheduler)), request.options});
    entrant.options.scheduler = scheduler;
    entrant.options.tuning = {};
  }
  return entrants;
}

std::vector<BenchReport::Row> rows_of(const Workload& workload, const std::vector<Stopwatch*>& runners,
                                      const std::vector<Timing>& timings, MachineLimits& limits) {
  const Plan& plan = workload.plan;
  const Ints& launch_counts = runners[0]->launch_counts();
  std::vector<BenchReport::Row> rows;
  for (const Kernel& kernel : plan.kernels)
    rows.push_back({fmt::format("k{}", rows.size()), std::string(to_text(kernel.kind()))});
  BenchReport::Row& whole = rows.emplace_back(BenchReport::Row{"whole"});
  for (size_t s = 0; s < timings.size(); ++s) {
    whole.cells.push_back({timings[s].whole, false});
    for (size_t k = 0; k < plan.kernels.size(); ++k) {
      rows[k].cells.push_back({timings[s].kernels[k], runners[s]->fell_back(k)});
      if (runners[s]->fell_back(k)) whole.cells[s].fell_back = true;
    }
  }
  // A weight comes from the level of cache that holds all that a call reads once.
  double lasting_bytes = 0;
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    if (launch_counts[i] > 0)
      lasting_bytes += cost_of(plan, plan.launches[i], runners[0]->dims()).lasting_bytes;
  }
  const double bandwidth = limits.bytes_per_second(Traffic::read, lasting_bytes);
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    BenchReport::Row& own = rows[launch.kernel];
    if (own.origin.empty()) own.origin = launch.origin;
    if (launch_counts[i] == 0) continue;
    const LaunchCost cost = cost_of(plan, launch, runners[0]->dims());
    const auto calls = static_cast<double>(launch_counts[i]);
    const Seconds fetching(bandwidth > 0 ? cost.lasting_bytes / bandwidth / calls : 0);
    const Seconds least_time = std::max(limits.least_time(plan.kernels[launch.kernel], cost), fetching);
    for (BenchReport::Row* row : {&own, &whole}) {
      row->calls += launch_counts[i];
      row->cost.add(cost, calls);
      row->least_time += least_time * calls;
    }
  }
  for (size_t i = 0; i < std::size(chore_names); ++i) {
    BenchReport::Row chore{std::string(chore_names[i]), "driver"};
    chore.calls = launch_counts[plan.launches.size() + i];
    for (const Timing& timing : timings)
      chore.cells.push_back({timing.kernels[plan.kernels.size() + i], false});
    if (chore.calls > 0) rows.insert(rows.end() - 1, chore);
  }
  return rows;
}

}  // namespace

void bench_model(const Program& program, const Request& request) {
  require_runnable_target(request);
  const Workload workload = workload_for(program, request);
  CompileOptions plain = request.options;
  plain.scheduler = Scheduler::automatic;
  plain.tuning = {};
  plain.hints = workload.dims;
  plain.clocks = !plain.carries.empty();  // Only such a library starts with a past.
  const std::vector<Array> expected =
      Harness(compile(workload.plan, plain), plain, workload.inputs, 1).outputs();

  BenchReport report{workload.plan.name, dims_text(workload)};
  std::deque<Stopwatch> stopwatches;
  std::vector<Stopwatch*> runners;
  for (const Entrant& entrant : entrants_of(request)) {
    runners.push_back(&stopwatches.emplace_back(workload, entrant.options, request.threads));
    if (!results_agree(runners.back()->outputs(), expected))
      throw InternalError(
          fmt::format("the schedule {} gives other results than the default on one thread", entrant.name));
    report.schedules.push_back(entrant.name);
  }
  const std::vector<Timing> timings = race(runners, rounds, round_duration);
  for (const Timing& timing : timings) report.runs.push_back(timing.runs);

  report.variant = runners[0]->variant().name;
  report.threads = is_gpu(request.options.target) ? 1 : runners[0]->threads();
  MachineLimits limits(request.options, runners[0]->variant(), report.threads);
  report.peak_flops = limits.ops_per_second(Multiplier::elements);
  report.peak_int8_ops = limits.int8_ops_per_second();
  report.memory_bandwidth = limits.bytes_per_second(Traffic::copy, memory_sized);
  report.read_bandwidth = limits.bytes_per_second(Traffic::read, memory_sized);
  report.rows = rows_of(workload, runners, timings, limits);
  std::fputs((request.json ? to_json(report) : to_table(report)).c_str(), stdout);
}

}  // namespace primfuse
