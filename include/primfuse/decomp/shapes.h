#pragma once

#include <string>
#include <vector>

#include "decomp/broadcast.h"

// Ops that make tensors from dims, or move elements. Axes may be negative.

namespace primfuse {

/// The i64 vector of these dims.
Tensor vector_of(Graph& graph, const std::vector<Dim>& dims);
/// The i64 vector of the extents of x.
Tensor shape_of(Tensor x);
/// start, start + step, ... short of `end`. The step is a constant other than 0.
Tensor arange(Graph& graph, const Dim& start, const Dim& end, int64_t step = 1, DType dtype = DType::i64);
/// `count` values at even steps from `start` to `stop`, both included.
Tensor linspace(Tensor start, Tensor stop, const Dim& count, DType dtype);
/// The constant with these elements, in row-major order.
Tensor assign_value(Graph& graph, const Ints& shape, DType dtype, const std::vector<Scalar>& values);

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
/// Gives all inputs the shape that they broadcast to.
Tensors broadcast_tensors(const Tensors& inputs);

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

/// Moves one axis, and keeps the order of the others.
Tensor move_axis(Tensor x, int64_t from, int64_t to);
/// Reverses the order of the elements along each of `axes`.
Tensor flip(Tensor x, const Ints& axes);
/// Moves the elements on by `shifts`, and the last ones to the front. Without axes, x counts as flat.
Tensor roll(Tensor x, const std::vector<Dim>& shifts, const Ints& axes = {});

/// Lays `repeats[axis]` copies of x end to end along each axis. The two align at their ends.
Tensor tile(Tensor x, std::vector<Dim> repeats);
/// Repeats each element in place: a, b becomes a, a, b, b.
Tensor repeat_each(Tensor x, const Dim& times, int64_t axis);
/// Replaces `axis` by two, of which the outer has `count` elements. The count must divide the extent.
Tensor split_axis(Tensor x, int64_t axis, const Dim& count);
/// A vector as a tensor of `rank` axes, of which all but `axis` have the extent 1.
Tensor along_axis(Tensor vector, int64_t axis, int rank);

/// [n, c * block * block, h, w] to [n, c, h * block, w * block]. With `block_major`, the place within a block
/// changes slowest along the channels, and otherwise c does.
Tensor pixel_shuffle(Tensor input, int64_t block, const std::string& data_format = "NCHW",
                     bool block_major = false);
/// The inverse of pixel_shuffle.
Tensor pixel_unshuffle(Tensor input, int64_t block, const std::string& data_format = "NCHW",
                       bool block_major = false);
/// Interleaves `groups` runs of channels.
Tensor channel_shuffle(Tensor input, const Dim& groups, const std::string& data_format = "NCHW");

/// An amount for each side of each axis. A negative one cuts.
struct Padding {
  Shape before, after;
};

enum class Border {
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

/// `value` is a number or a tensor of one element.
Tensor pad(Tensor x, const Padding& padding, const TensorLike& value);
Tensor pad(Tensor x, const Padding& padding, Border border);
/// Cuts each axis, or pads it with zeros, to give `shape`. That happens at its end, or on both sides if
/// `centered`, where an odd element goes at the end.
Tensor crop_or_pad(Tensor x, const Shape& shape, bool centered = false);

// A positive `offset` or `diagonal` names a diagonal above the main one.

/// Ones on a diagonal, and zeros elsewhere.
Tensor eye(Graph& graph, const Dim& rows, const Dim& columns, DType dtype = DType::f32, int64_t offset = 0);
/// Of a matrix, that diagonal, which is empty if it lies outside. Of a vector or a 0-D tensor, the least
/// square that has it there, with `padding_value` elsewhere.
Tensor diag(Tensor x, int offset = 0, double padding_value = 0);
/// That diagonal of two axes, which takes their place after the other axes.
Tensor diagonal(Tensor x, int offset = 0, int64_t row_axis = 0, int64_t column_axis = 1);
/// These zero what lies below or above a diagonal of the last two axes.
Tensor triu(Tensor x, const TensorLike& diagonal);
Tensor tril(Tensor x, const TensorLike& diagonal);
/// A new last axis of `limit` elements, of which the first `lengths` are 1 and the others 0.
Tensor sequence_mask(Tensor lengths, const Dim& limit, DType dtype);
/// Result i has an axis for each input, and holds input i along axis i. Inputs are vectors or 0-D.
Tensors meshgrid(const Tensors& inputs);

}  // namespace primfuse
