#pragma once

#include "passes/fusion/kernel.h"

namespace primfuse {

/// Lowers the addresses in each buffer so that the least is 0, and gives what it took off, in elements. A
/// launch passes the buffer from there on, so kernels that differ only in where they read and write become
/// equal. The kernel's dims are still the graph's.
///
/// An offset that is known to be no multiple of `alignment` bytes leaves its remainder in the kernel, whose
/// schedule can then treat that one buffer as unaligned and the others as aligned.
std::vector<Dim> take_offsets(Kernel& kernel, int alignment);

}  // namespace primfuse
