#pragma once

namespace primfuse {

/// Puts a generator for each primitive that kernels are composed of into Halide's registry, under the
/// primitive's name. Further calls do nothing.
void register_generators();

}  // namespace primfuse
