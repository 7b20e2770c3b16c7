#pragma once

#include "machine/variants.h"
#include "schedules/knobs.h"

namespace primfuse {

/// What a schedule decides from: a variant, and the knobs that a tuning file sets for one kernel on it.
struct Machine : Variant {
  Machine(const Variant& variant, const Knobs& chosen = {}) : Variant(variant), knobs(chosen) {}

  /// By default about two microseconds, which repays a task's overhead.
  int task_work() const { return knobs.task_work.value_or(64 * 1024); }

  Knobs knobs;
};

/// An update in place leaves a scheduler nothing to choose, and cannot run again if it declines halfway.
/// A sort has no form in Halide's language, and attention none that stores no scores.
inline bool can_be_autoscheduled(const Kernel& kernel) {
  return !kernel.updates() && kernel.in_place.empty() && kernel.kind() != KernelKind::attention &&
         kernel.kind() != KernelKind::sort;
}

/// Those of Halide's that make schedules for this kind of machine.
constexpr std::array<Scheduler, 3> halides_schedulers(Target target) {
  return {Scheduler::mullapudi2016, Scheduler::li2018,
          is_gpu(target) ? Scheduler::anderson2021 : Scheduler::adams2019};
}

}  // namespace primfuse
