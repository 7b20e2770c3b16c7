#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/tensor_type.h"

// What a tuning file holds: how to schedule particular kernels on particular variants.

namespace primfuse {

/// Who schedules a kernel: we, or one of Halide's autoschedulers.
enum class Scheduler { automatic, adams2019, mullapudi2016, li2018, anderson2021 };

inline constexpr std::string_view scheduler_names[] = {"auto", "adams2019", "mullapudi2016", "li2018",
                                                       "anderson2021"};

constexpr std::string_view to_text(Scheduler scheduler) {
  return scheduler_names[static_cast<int>(scheduler)];
}

/// The free parameters of our schedules. One that is unset follows from the kernel and the machine.
/// Every permitted value is safe for every kernel.
struct Knobs {
  std::optional<int> task_work;     ///< The least work of a thread's task, in steps on one element.
  std::optional<int> interleave;    ///< Vectors of a map or a row that go side by side.
  std::optional<int> prefetch;      ///< Whether a row fetches ahead, and a dot its weights and result.
  std::optional<int> stream;        ///< Whether a map or a row stores past the caches.
  std::optional<int> tile_rows;     ///< The most rows of a dot's accumulators.
  std::optional<int> tile_columns;  ///< Their columns.
  std::optional<int> block_kib;  ///< Of the rows of a dot's first operand that share a panel of the second.

  bool operator==(const Knobs&) const = default;
};

struct ScheduleChoice {
  Scheduler scheduler = Scheduler::automatic;
  Knobs knobs;      ///< For our own schedule.
  Ints size_hints;  ///< For one of Halide's: a value for each of the kernel's sizes.

  bool operator==(const ScheduleChoice&) const = default;
};

/// The name of the variant whose code runs a kernel, and the kernel's id.
using TuningKey = std::pair<std::string, std::string>;

struct Tuning {
  struct Entry {
    ScheduleChoice choice;
    std::string remark;
  };
  std::map<TuningKey, Entry> entries;
};

}  // namespace primfuse
