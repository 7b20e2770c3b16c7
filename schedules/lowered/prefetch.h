#pragma once

#include <Halide.h>

#include "generators/compose.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {

/// Makes each prefetch of an input reach all its cache lines, and adds one of each output that is addressed
/// alike. A store waits for its cache line as a load does, but Halide can prefetch only what the stage itself
/// touches.
Halide::Internal::Stmt prefetch_outputs_too(const Halide::Internal::Stmt& body,
                                            const ComposedKernel& composed, const Kernel& kernel);

/// Makes the loads of a streaming version fetch what they will load soon: a row's next, or a little further
/// along a map. While a loop waits for its arithmetic, the CPU's own prefetching falls behind.
Halide::Internal::Stmt prefetch_ahead(const Halide::Internal::Stmt& body, const ComposedKernel& composed,
                                      const Version& version);

/// Makes a tile that runs down an outer axis fetch its later steps. They lie apart, and the CPU's own
/// prefetching starts anew at each.
Halide::Internal::Stmt prefetch_down_columns(const Halide::Internal::Stmt& body,
                                             const ComposedKernel& composed, const Version& version);

/// Makes each tile of a dot fetch the cache lines of its result, and of a residual, before it sums.
Halide::Internal::Stmt prefetch_results(const Halide::Internal::Stmt& body, const ComposedKernel& composed,
                                        const Version& version);

/// Makes a dot's inner loop fetch the packed weights of its next tile of columns, evenly over the last rows
/// that use the present ones. Otherwise the first rows wait for memory, and it idles during the rest.
Halide::Internal::Stmt prefetch_next_panels(const Halide::Internal::Stmt& body,
                                            const ComposedKernel& composed, const Version& version);

}  // namespace primfuse
