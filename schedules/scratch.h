#pragma once

#include "schedules/machine.h"

namespace primfuse {

/// The most that one thread holds from pf_v2_allocate while it runs the kernel under our schedule, with
/// each allocation rounded up to 64 bytes. It is in terms of the kernel's sizes. Does not touch Halide.
/// It also holds for lesser values of the sizes in `at_most`.
Dim scratch_bytes(const Kernel& kernel, const Machine& machine, const std::vector<Dim>& at_most = {});

}  // namespace primfuse
