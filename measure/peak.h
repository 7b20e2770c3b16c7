#pragma once

#include "machine/variants.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {

/// The ops a second of this many threads that do nothing but independent multiply-adds in vector registers,
/// with the instructions that the variant has for the multiplier. Its elements are f32, and a multiply-add is
/// two ops. This CPU must have the variant. Integers are measured only on x86, and elsewhere give 0.
double peak_ops(const Variant& variant, Multiplier multiplier, int threads);

}  // namespace primfuse
