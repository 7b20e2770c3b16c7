#pragma once

#include <optional>

#include "ir/graph.h"

// Reductions. Axes may be negative, and an empty list means all of them. The result has the dtype of x.

namespace primfuse {

/// For `keepdim`: the reduced axes stay, with extent 1.
inline constexpr bool keep_dims = true;

/// The rule "sum" also has Paddle's `dtype` argument, which by default widens bool and i32 to i64.
Tensor sum(Tensor x, const Ints& axes = {}, bool keepdim = false);
Tensor prod(Tensor x, const Ints& axes = {}, bool keepdim = false);
/// Of nothing, these give the dtype's lowest and highest value.
Tensor max(Tensor x, const Ints& axes = {}, bool keepdim = false);
Tensor min(Tensor x, const Ints& axes = {}, bool keepdim = false);
/// Of nothing, NaN. An integer mean truncates.
Tensor mean(Tensor x, const Ints& axes = {}, bool keepdim = false);
/// 1 where some element is not zero, and otherwise 0.
Tensor any(Tensor x, const Ints& axes = {}, bool keepdim = false);

/// The i64 index of the first extreme, or of the first NaN, along an axis that is not empty.
/// With no axis, it is the index into the flattened tensor.
Tensor argmax(Tensor x, std::optional<int64_t> axis = {}, bool keepdim = false);
Tensor argmin(Tensor x, std::optional<int64_t> axis = {}, bool keepdim = false);

}  // namespace primfuse
