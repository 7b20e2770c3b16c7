#pragma once

#include <optional>
#include <tuple>

#include "ir/graph.h"

// Reductions, running totals and sorting. Axes may be negative, and an empty list means all of them. The
// result has the dtype of x.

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
/// A bool: whether no element is zero.
Tensor all(Tensor x, const Ints& axes = {}, bool keepdim = false);
/// log(sum(exp(x))) without overflow.
Tensor logsumexp(Tensor x, const Ints& axes = {}, bool keepdim = false);

/// The i64 index of the first extreme, or of the first NaN, along an axis that is not empty.
/// With no axis, it is the index into the flattened tensor.
Tensor argmax(Tensor x, std::optional<int64_t> axis = {}, bool keepdim = false);
Tensor argmin(Tensor x, std::optional<int64_t> axis = {}, bool keepdim = false);

/// sum(|x|^p)^(1/p). The orders inf and -inf give the greatest and the least magnitude, and 0 counts the
/// elements that are not zero.
Tensor p_norm(Tensor x, double p, const Ints& axes = {}, bool keepdim = false);
Tensor frobenius_norm(Tensor x, const Ints& axes = {}, bool keepdim = false);
/// The sum over the axes along which `target` broadcasts to x. It has the shape of the target.
Tensor reduce_as(Tensor x, Tensor target);
/// The sum of all squares, as a vector of one element.
Tensor squared_l2_norm(Tensor x);

/// Reals accumulate in f64, so long totals do not drift.
/// `exclusive` leaves each element out of its own total, and `reverse` starts from the end.
Tensor cumsum(Tensor x, int64_t axis, bool exclusive = false, bool reverse = false);
Tensor cumprod(Tensor x, int64_t axis, bool exclusive = false, bool reverse = false);
/// log(cumsum(exp(x))) without overflow or underflow, accumulated in f64.
Tensor logcumsumexp(Tensor x, int64_t axis = -1);

/// The `k` greatest or least elements along an axis, best first, and their i64 indices. Equal elements keep
/// their order. NaN is greater than every number, and -0 equals 0.
std::tuple<Tensor, Tensor> topk(Tensor x, const Dim& k, int64_t axis = -1, bool largest = true);
/// All the elements along an axis in that order, or their indices.
Tensor sort(Tensor x, int axis = -1, bool descending = false);
Tensor argsort(Tensor x, int axis = -1, bool descending = false);

}  // namespace primfuse
