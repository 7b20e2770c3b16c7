#include "cli/commands/bench_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace primfuse {
namespace {

constexpr double giga = 1e9;
constexpr double per_micro = 1e6;

/// A kernel of a branch that is not taken has no time.
double per_second(double amount, Seconds time) { return time.count() > 0 ? amount / time.count() : 0; }

Seconds time_lost(const BenchReport::Row& row) { return row.cells.front().time - row.least_time; }

/// The sum of the kernels' limits, and the kernels that are furthest from theirs.
std::string losses_text(const BenchReport& report) {
  constexpr size_t most_listed = 10;
  const BenchReport::Row& whole = report.rows.back();
  std::vector<BenchReport::Row> rows(report.rows.begin(), report.rows.end() - 1);
  std::erase_if(rows, [](const BenchReport::Row& row) { return time_lost(row).count() <= 0; });
  std::ranges::stable_sort(rows, std::greater(), time_lost);
  rows.resize(std::min(rows.size(), most_listed));
  std::string text =
      fmt::format("\nthe least times add up to {:.2f} us. These kernels lose the most against theirs:\n",
                  whole.least_time.count() * per_micro);
  for (const BenchReport::Row& row : rows) {
    text += fmt::format("  {:6} loses {:10.2f} us, {:3.0f}% of the whole{}\n", row.name,
                        time_lost(row).count() * per_micro,
                        100 * per_second(time_lost(row).count(), whole.cells.front().time),
                        row.origin.empty() ? "" : "  " + row.origin);
  }
  return text;
}

}  // namespace

std::string to_table(const BenchReport& report) {
  std::string text = fmt::format("{}{}: {}, {} thread{}\nlimits: ", report.model, report.dims, report.variant,
                                 report.threads, report.threads == 1 ? "" : "s");
  if (report.peak_flops > 0)
    text += fmt::format("{:.0f} GFLOP/s of multiply-adds, ", report.peak_flops / giga);
  if (report.peak_int8_ops > 0) text += fmt::format("{:.0f} GOP/s in int8, ", report.peak_int8_ops / giga);
  text += fmt::format("{:.1f} GB/s from memory", report.memory_bandwidth / giga);
  if (report.read_bandwidth > 0)
    text += fmt::format(", {:.1f} GB/s if only reading", report.read_bandwidth / giga);
  text += "\n\n";
  const auto if_integers = [&](const std::string& column) {
    return report.rows.back().cost.integer_ops > 0 ? column : "";
  };
  text += fmt::format("{:6} {:7} {:>5}", "kernel", "kind", "calls");
  for (const std::string& schedule : report.schedules) text += fmt::format(" {:>17} ", schedule + " us");
  text +=
      fmt::format(" {:>8} {:>8}{} {:>8}  from\n", "GB/s", "GFLOP/s", if_integers("    GOP/s"), "of limit");
  for (const BenchReport::Row& row : report.rows) {
    text += fmt::format("{:6} {:7} {:5}", row.name, row.kind, row.calls);
    for (const auto& [time, fell_back] : row.cells)
      text += fmt::format(" {:17.2f}{}", time.count() * per_micro, fell_back ? '*' : ' ');
    const Seconds time = row.cells.front().time;
    text += fmt::format(" {:8.1f} {:8.1f}{} {:7.0f}%{}\n", per_second(row.cost.bytes, time) / giga,
                        per_second(row.cost.flops, time) / giga,
                        if_integers(fmt::format(" {:8.1f}", per_second(row.cost.integer_ops, time) / giga)),
                        100 * per_second(row.least_time.count(), time),
                        row.origin.empty() ? "" : "  " + row.origin);
  }
  if (std::ranges::any_of(report.rows.back().cells, &BenchReport::Cell::fell_back))
    text += "\n* fallback: auto ran in place of this schedule, for some or all of the work\n";
  return text + losses_text(report);
}

std::string to_json(const BenchReport& report) {
  using Json = nlohmann::ordered_json;
  Json benchmarks = Json::array();
  for (size_t s = 0; s < report.schedules.size(); ++s) {
    for (const BenchReport::Row& row : report.rows) {
      const std::string name = fmt::format("{}/{}/{}", report.model, row.name, report.schedules[s]);
      const Seconds time = row.cells[s].time;
      benchmarks.push_back({{"name", name},
                            {"run_name", name},
                            {"run_type", "iteration"},
                            {"repetitions", 1},
                            {"repetition_index", 0},
                            {"threads", 1},
                            {"iterations", report.runs[s]},
                            {"real_time", time.count() * per_micro},
                            {"cpu_time", time.count() * per_micro},
                            {"time_unit", "us"},
                            {"bytes_per_second", per_second(row.cost.bytes, time)},
                            {"flops_per_second", per_second(row.cost.flops, time)},
                            {"integer_ops_per_second", per_second(row.cost.integer_ops, time)},
                            {"share_of_limit", per_second(row.least_time.count(), time)},
                            {"calls", row.calls},
                            {"fallback", row.cells[s].fell_back ? 1 : 0},
                            {"label", row.origin}});
    }
  }
  const Json context = {{"executable", "primfuse"},
                        {"num_cpus", report.threads},
                        {"variant", report.variant},
                        {"model", report.model + report.dims},
                        {"peak_flops_per_second", report.peak_flops},
                        {"peak_int8_ops_per_second", report.peak_int8_ops},
                        {"memory_bytes_per_second", report.memory_bandwidth},
                        {"read_bytes_per_second", report.read_bandwidth}};
  // A model's names need not be UTF-8.
  return Json{{"context", context}, {"benchmarks", benchmarks}}.dump(2, ' ', false,
                                                                     Json::error_handler_t::replace) +
         '\n';
}

}  // namespace primfuse
