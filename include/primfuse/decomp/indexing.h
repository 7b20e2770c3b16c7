#pragma once

#include <optional>
#include <string>

#include "decomp/arg.h"

// Ops that read or write at integer indices. Unless an op says otherwise, a negative index counts from the
// end, and one outside its own axis is an error at run time.

namespace primfuse {

/// The indices as i64, with the negative ones out of range, where a gather would count them from the end.
Tensor without_wrapping(Tensor index, const Dim& extent);

/// The row of the matrix `weight` for each index, or zeros for `padding_index`. No other index is negative.
Tensor embedding(Tensor index, Tensor weight, std::optional<int64_t> padding_index = {});
/// A gather at a vector, or a column, of indices. A negative one counts from the end.
Tensor index_select(Tensor x, Tensor index, int64_t axis = 0);
/// Element (i, j) is x[i, index[i, j]]. No index is negative.
Tensor index_sample(Tensor x, Tensor index);
/// Of the shape of `index`: each element keeps its coordinates, except that along `axis`.
Tensor gather_elements(Tensor x, Tensor index, int64_t axis);
/// The last axis of `index` holds coordinates in the axes of x that follow the `batch_rank` shared ones.
Tensor gather_nd(Tensor x, Tensor index, int64_t batch_rank);
/// The first two axes of x are time and batch, in either order. Reverses the first `lengths[b]` steps of each
/// sample b. A length beyond the axis is an error at run time.
Tensor reverse_prefixes(Tensor x, Tensor lengths, int time_axis);

/// A bool tensor with a new axis of `depth` elements, true at each index that is in [0, depth).
Tensor one_hot(Tensor index, const Dim& depth, int64_t axis);
/// 1 at the first maximum along the axis, and 0 elsewhere.
Tensor hardmax(Tensor x, int64_t axis);

// These give x with some elements updated, in the row-major order of the updates. `reduce` is "assign",
// "add", "mul", "amax", "amin" or "mean". A mean of integers is rounded down.

/// The inverse of gather: the axes of `index` take the place of `axis` in the updates. Without `combine`
/// (add, multiply, maximum or minimum) an update replaces its element.
Tensor scatter(Tensor x, Tensor index, Tensor updates, int64_t axis, std::optional<ScalarOp> combine = {});
/// The inverse of gather_elements. Values beyond the shape of `index` are unused.
Tensor put_along_axis(Tensor x, Tensor index, Tensor values, int64_t axis,
                      const std::string& reduce = "assign", bool include_self = true);
/// The inverse of gather_nd without batch axes.
Tensor scatter_nd(Tensor x, Tensor index, Tensor values, const std::string& reduce = "assign");
/// `x[indices] = value`, with integer indices or masks for the first axes.
Tensor index_put(Tensor x, const Tensors& indices, Tensor value, bool accumulate = false);
/// Sample b of the batch, which is axis 0, takes its updates along `axis` from position starts[b] on. With
/// `wraps` they continue at the start of the axis.
Tensor scatter_runs(Tensor x, Tensor starts, Tensor updates, int64_t axis, bool wraps);

// The data decides an extent of these results. It is a found dim: see ir/found_dims.h.

/// The i64 positions in the flattened mask of its true elements, of which there may be `most`.
Tensor positions_of(Tensor mask, const std::optional<Dim>& most = {});
/// [count, rank]: the coordinates of the elements that are not zero, in row-major order.
Tensor nonzero(Tensor x);
/// A vector of the elements of x where the mask is true. The two broadcast.
Tensor masked_select(Tensor x, Tensor mask);

struct Unique {
  Tensor values;
  Tensor first;    ///< Where each value first occurs.
  Tensor inverse;  ///< Which value each element is.
  Tensor counts;
};
/// The distinct slices along the axis, or without one the distinct elements. They ascend if `sorted`, and are
/// otherwise in the order that they first occur. Each NaN is distinct.
Unique unique(Tensor x, std::optional<int64_t> axis = {}, bool sorted = true);

/// The starts or the ends of a slice, as a list of dims or a vector. The start of a dropped axis may be data.
struct SliceBounds {
  ArgValue value;
};
/// `x[...] = values`. `dropped` are the axes that have one index, and `added` those that are None.
Tensor set_value(Tensor x, Tensor values, const SliceBounds& starts, const SliceBounds& ends,
                 const Ints& steps, const Ints& axes, const Ints& dropped = {}, const Ints& added = {});

}  // namespace primfuse
