#pragma once

#include "decomp/broadcast.h"

// Ops that make tensors from dims, or move elements. All keep known data. Axes may be negative.

namespace primfuse {

/// The i64 vector of these dims.
Tensor vector_of(Graph& graph, const std::vector<Dim>& dims);
/// The i64 vector of the extents of x.
Tensor shape_of(Tensor x);
/// start, start + step, ... short of `end`. The step is a constant other than 0.
Tensor arange(Graph& graph, const Dim& start, const Dim& end, int64_t step = 1, DType dtype = DType::i64);

/// One extent may be -1, and is inferred. A constant 0 copies the extent of x at that place,
/// unless `allow_zero`.
Tensor reshape(Tensor x, Shape shape, bool allow_zero = false);
/// Merges the axes from `start_axis` to `stop_axis`, both included. A 0-D tensor becomes a vector.
Tensor flatten(Tensor x, int64_t start_axis, int64_t stop_axis);
/// Drops the listed axes of extent 1, or all such axes if none is listed. A listed axis of another constant
/// extent stays; a listed dynamic one is required to be 1.
Tensor squeeze(Tensor x, const Ints& axes = {});
/// Puts in the axes one by one, each counted in the result so far. NumPy agrees if they ascend from 0 on.
Tensor unsqueeze(Tensor x, const Ints& axes);
/// Axis i of the result is axis perm[i] of x.
Tensor transpose(Tensor x, const Ints& perm);
/// broadcast_to, where an extent of -1 keeps that of x.
Tensor expand(Tensor x, Shape shape);

/// Python's x[start:end:stride] along each listed axis: negative bounds count from the end, and bounds are
/// clamped. No strides means strides of 1.
Tensor slice(Tensor x, const Ints& axes, const std::vector<Dim>& starts, const std::vector<Dim>& ends,
             const Ints& strides = {});
/// Pieces of the given extents, of which one may be -1 for the rest.
Tensors split(Tensor x, std::vector<Dim> sections, int64_t axis = 0);
/// `num` pieces of one extent.
Tensors split_with_num(Tensor x, int64_t num, int64_t axis = 0);
Tensor concat(const Tensors& pieces, int64_t axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const Tensors& pieces, int64_t axis = 0);
/// The inverse of stack. The axis has a constant extent.
Tensors unbind(Tensor x, int64_t axis = 0);
/// NumPy's take: the axes of `index` replace `axis`. A negative index counts from the end.
Tensor gather(Tensor x, Tensor index, int64_t axis = 0);

}  // namespace primfuse
