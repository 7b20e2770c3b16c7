#pragma once

#include "machine/target.h"

// The first level of the machine's description: what holds for a whole library. passes/ decides from it.
// machine/variants.h has the second level.

namespace primfuse {

/// The processor and system that run a library's C code. For a GPU, that is its host.
struct Platform {
  std::string_view architecture;  ///< As GCC and QEMU spell it.
  std::string_view halide_name;

  bool operator==(const Platform&) const = default;
};

inline constexpr Platform x86_linux = {"x86_64", "x86-64-linux"};
inline constexpr Platform arm_linux = {"aarch64", "arm-64-linux"};

/// What all variants of a target share.
struct TargetMachine {
  Target target;
  Platform platform;
  bool is_gpu = false;
  int tile_rows = 6;  ///< Of a dot's usual register tile.
};

inline constexpr TargetMachine target_machines[] = {
    {.target = Target::x86_64, .platform = x86_linux},
    {.target = Target::aarch64, .platform = arm_linux},
    {.target = Target::cuda, .platform = x86_linux, .is_gpu = true},
};

/// `host` gets the description of its architecture, so that its weights and its kernels' ids are the same.
constexpr const TargetMachine& describe(Target target) {
  return target_machines[static_cast<int>(target == Target::host ? portable_target : target)];
}

constexpr bool is_gpu(Target target) { return describe(target).is_gpu; }

}  // namespace primfuse
