#pragma once

#include "passes/fusion/kernel.h"

namespace primfuse {

/// Makes a map of a row kernel whose rows are a few taps that lie apart in memory, as in pooling and
/// depthwise convolution. Its vectors then run across the rows with every term in registers.
void unroll_taps(Kernel& kernel);

}  // namespace primfuse
