#pragma once

#include "schedules/gpu/module.h"

namespace primfuse::gpu {

/// Rewrites a pipeline that Halide has lowered for a GPU, so that its loops are entries of `module`, its
/// buffers are device pointers, and it calls runtime/gpu.h where it would call Halide's runtime. Throws Error
/// if the host would touch an element.
Halide::Internal::Stmt offloaded(const Halide::Internal::Stmt& pipeline, Module& module);

}  // namespace primfuse::gpu
