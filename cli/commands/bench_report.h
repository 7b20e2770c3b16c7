#pragma once

#include <string>
#include <vector>

#include "measure/costs.h"
#include "measure/stopwatch.h"

namespace primfuse {

struct BenchReport {
  struct Cell {
    Seconds time;
    bool fell_back;  ///< Some or all of the time is that of our schedule, in place of the one asked for.
  };

  /// A kernel with all its calls, or the whole model.
  struct Row {
    std::string name, kind, origin;
    int64_t calls = 0;
    LaunchCost cost;
    Seconds least_time{};
    std::vector<Cell> cells;  ///< For each schedule.
  };

  std::string model, dims, variant;
  int threads;
  double peak_flops, peak_int8_ops, memory_bandwidth, read_bandwidth;  ///< 0 if not measured.
  std::vector<std::string> schedules;
  Ints runs;              ///< For each schedule.
  std::vector<Row> rows;  ///< The whole comes last.
};

std::string to_table(const BenchReport& report);
/// In the form of Google Benchmark's, so that its tools compare two of them.
std::string to_json(const BenchReport& report);

}  // namespace primfuse
