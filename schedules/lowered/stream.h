#pragma once

#include <Halide.h>

#include "generators/compose.h"

namespace primfuse {

/// Sends a function's dense vector stores to the outputs past the caches, which spares reading each cache
/// line before it is overwritten. They are complete when the function returns.
Halide::Internal::Stmt stream_outputs(const Halide::Internal::Stmt& body, const ComposedKernel& composed,
                                      const Halide::Target& target);

}  // namespace primfuse
