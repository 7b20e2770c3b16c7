#pragma once

#include <span>

#include "aot/interface.h"
#include "ir/array.h"

namespace primfuse {

/// The value of each of the interface's dims that gives its inputs the shapes of these arrays.
/// Throws Error if an array has another dtype or rank than its input, or if no values fit. If
/// `origins` says where each array came from, that leads the message. `hints` give the dims that no shape
/// does.
Ints bind_dims(const Interface& interface, std::span<const Array> inputs,
               std::span<const std::string> origins = {}, const DimValues& hints = {});

}  // namespace primfuse
