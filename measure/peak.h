#pragma once

#include "machine/variants.h"

namespace primfuse {

/// The FLOP/s of this many threads that do nothing but independent f32 multiply-adds in vector registers.
/// This CPU must have the variant.
double peak_flops(const Variant& variant, int threads);

}  // namespace primfuse
