#pragma once

#include <string_view>
#include <vector>

#include "schedules/machine.h"

namespace primfuse {

/// The machines that a library runs on. `host` is this CPU alone.
enum class Target { x86_64, aarch64, cuda, host };

inline constexpr std::string_view target_names[] = {"x86-64", "aarch64", "cuda", "host"};

constexpr std::string_view to_text(Target target) { return target_names[static_cast<int>(target)]; }

/// The target for every CPU of this machine's architecture.
#if defined(__aarch64__)
inline constexpr Target portable_target = Target::aarch64;
#else
inline constexpr Target portable_target = Target::x86_64;
#endif

/// The variants that each kernel is compiled in, best first. PRIMFUSE_ISA caps that of `host`.
std::vector<Isa> variants_of(Target target);

/// The variant that runs where pf_v1_cpu_level gives this.
Isa variant_at_level(Target target, int level);
/// The inverse, for a CPU's variant.
int level_of(Isa isa);

constexpr bool is_gpu(Target target) { return target == Target::cuda; }

}  // namespace primfuse
