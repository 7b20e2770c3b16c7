#pragma once

#include <Halide.h>

#include "generators/compose.h"

namespace primfuse {

/// Beside each prefetch of an input, adds one of each output that is addressed alike. A store waits for its
/// cache line as a load does, but Halide can prefetch only what the stage itself touches.
Halide::Internal::Stmt prefetch_outputs_too(const Halide::Internal::Stmt& body,
                                            const ComposedKernel& composed, const Kernel& kernel);

}  // namespace primfuse
