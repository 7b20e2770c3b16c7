#pragma once

#include <span>

#include "aot/interface.h"

namespace primfuse {

/// The value of each of the interface's dims that gives its inputs the shapes of these arrays.
/// Throws Error if an array has another dtype or rank than its input, or if no values fit.
Ints bind_dims(const Interface& interface, std::span<const Array> inputs);

}  // namespace primfuse
