#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

namespace primfuse {

/// Runs one primitive at compile time; `type` is its result's. Declines if that needs a dynamic dim.
/// Throws Error for an index out of range.
std::optional<Array> evaluate(const Op& op, std::span<const Array> operands, const TensorType& type);

/// The tensor's elements, if primitives give them from constants and known data alone. Declines if that would
/// take more memory than 128 MiB and 32 times those constants.
std::optional<Array> constant_value(const Tensor& tensor);

}  // namespace primfuse
