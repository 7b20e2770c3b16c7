#pragma once

#include "passes/kernel.h"
#include "schedules/machine.h"

namespace primfuse {

/// The most that one thread holds from pf_v1_allocate while it runs the kernel under our schedule, with
/// each allocation rounded up to 64 bytes. It is in terms of the kernel's sizes. Does not touch Halide.
Dim scratch_bytes(const Kernel& kernel, const Machine& machine);

}  // namespace primfuse
