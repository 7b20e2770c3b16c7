#pragma once

#include <Halide.h>

#include "generators/compose.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {

/// Each composes the kernel and schedules it.
ComposedKernel schedule_for_cpu(const Version& version, const Machine& machine, const Halide::Target& target);
/// The result may need sizes of at least its tiles, and checks them with Halide's assertions.
ComposedKernel schedule_with_halide(const Kernel& kernel, Scheduler scheduler, const Ints& size_hints,
                                    const Halide::Target& target);

}  // namespace primfuse
