#pragma once

#include <string_view>

#include "schedules/knobs.h"

namespace primfuse {

/// neon82 has the fp16 and dot-product extensions.
enum class Isa { avx512, avx2, sse41, neon82, neon, cuda };

constexpr bool is_avx(Isa isa) { return isa == Isa::avx512 || isa == Isa::avx2; }
constexpr bool is_arm(Isa isa) { return isa == Isa::neon82 || isa == Isa::neon; }
constexpr bool is_gpu(Isa isa) { return isa == Isa::cuda; }

/// What a schedule knows of the hardware that one variant of a kernel runs on.
struct Machine {
  Isa isa;
  std::string_view name;
  std::string_view halide_target;
  int vector_bytes;
  int registers;
  int l2_kib;  ///< Of one core, and on the small side for its family.
  Knobs knobs;

  /// By default about two microseconds, which repays a task's overhead.
  int task_work() const { return knobs.task_work.value_or(64 * 1024); }
  Machine tuned(const Knobs& chosen) const {
    Machine machine = *this;
    machine.knobs = chosen;
    return machine;
  }
};

// clang-format off
inline constexpr Machine machines[] = {
    {Isa::avx512, "avx512", "x86-64-linux-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake", 64, 32, 1024},
    {Isa::avx2,   "avx2",   "x86-64-linux-sse41-avx-avx2-fma-f16c",                       32, 16,  512},
    {Isa::sse41,  "sse41",  "x86-64-linux-sse41",                                         16, 16,  256},
    {Isa::neon82, "neon82", "arm-64-linux-arm_fp16-arm_dot_prod",                         16, 32,  512},
    {Isa::neon,   "neon",   "arm-64-linux",                                               16, 32,  512},
    {Isa::cuda,   "cuda",   "x86-64-linux-cuda-cuda_capability_80",                       16, 64, 1024},
};
// clang-format on

constexpr const Machine& machine_for(Isa isa) { return machines[static_cast<int>(isa)]; }

/// Who schedules a kernel: we, or one of Halide's autoschedulers.
enum class Scheduler { automatic, adams2019, mullapudi2016, li2018, anderson2021 };

inline constexpr std::string_view scheduler_names[] = {"auto", "adams2019", "mullapudi2016", "li2018",
                                                       "anderson2021"};

/// An update in place leaves a scheduler nothing to choose, and cannot run again if it declines halfway.
/// Attention has no form in Halide's language that stores no scores.
inline bool can_be_autoscheduled(const Kernel& kernel) {
  return !kernel.updates() && kernel.kind() != KernelKind::attention;
}

/// Those of Halide's that make schedules for this kind of machine.
constexpr std::array<Scheduler, 3> halides_schedulers(Isa isa) {
  return {Scheduler::mullapudi2016, Scheduler::li2018,
          is_gpu(isa) ? Scheduler::anderson2021 : Scheduler::adams2019};
}

constexpr std::string_view to_text(Scheduler scheduler) {
  return scheduler_names[static_cast<int>(scheduler)];
}

}  // namespace primfuse
