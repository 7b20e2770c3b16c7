#pragma once

#include <map>
#include <string>
#include <string_view>

#include "schedules/machine.h"

// A tuning file says how to schedule particular kernels on particular machines. docs/tuning.md has its
// format.

namespace primfuse {

struct ScheduleChoice {
  Scheduler scheduler = Scheduler::automatic;
  Knobs knobs;      ///< For our own schedule.
  Ints size_hints;  ///< For one of Halide's: a value for each of the kernel's sizes.

  bool operator==(const ScheduleChoice&) const = default;
};

/// `schedule=auto tile_rows=4`
std::string to_text(const ScheduleChoice& choice);

/// Equal kernels have one id, in any model.
std::string kernel_id(const Kernel& kernel);

/// The name of the variant whose code runs the kernel, and the kernel's id.
using TuningKey = std::pair<std::string, std::string>;
TuningKey tuning_key(const Kernel& kernel, Isa isa);

struct Tuning {
  struct Entry {
    ScheduleChoice choice;
    std::string remark;
  };

  std::map<TuningKey, Entry> entries;

  /// Null if there is none.
  const ScheduleChoice* find(const Kernel& kernel, Isa isa) const;
};

/// Throws Error, led by `file` and the line, if the text is no tuning file of a version that we read.
Tuning parse_tuning(std::string_view text, const std::string& file);
std::string to_text(const Tuning& tuning);

}  // namespace primfuse
