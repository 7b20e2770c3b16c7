#pragma once

#include "passes/fusion/kernel.h"

namespace primfuse {

/// The name of the generator for an Elementwise step: that of its op, or of a quicker form whose difference
/// the kernel cannot show.
std::string_view generator_for(const Kernel& kernel, StepId id);

}  // namespace primfuse
