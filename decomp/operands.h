#pragma once

#include <initializer_list>
#include <string_view>

#include "decomp/broadcast.h"

// Checks and conversions of operands that several families of rules need. `role` names one in a message.

namespace primfuse {

/// x, which must have `rank` axes.
Tensor require_rank(Tensor x, int rank, std::string_view role);
/// x, which must have an integer dtype.
Tensor require_integer(Tensor x, std::string_view role);
/// x, which must have this shape.
Tensor require_shape(Tensor x, const Shape& shape, std::string_view role);
/// x, which must have the shape of `other`.
Tensor require_shape_of(Tensor x, Tensor other, std::string_view role);

/// Throws Error if two of `axes` are the same one among `rank`.
void require_distinct(const Ints& axes, int rank);
/// Throws Error unless `value` is one of `choices`.
void require_choice(std::string_view role, std::string_view value,
                    std::initializer_list<std::string_view> choices);
/// Whether a layout such as "NCHW" or "NHWC" has its channels last.
bool has_channels_last(std::string_view data_format);

/// A vector of one element, which is how Paddle passes a number as an operand, becomes 0-D so that it adds no
/// axis in a broadcast. Anything else stays.
TensorLike as_lone_value(const TensorLike& value);

}  // namespace primfuse
