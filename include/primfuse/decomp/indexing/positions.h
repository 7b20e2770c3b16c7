#pragma once

#include "decomp/broadcast.h"

// Ops that choose elements by their coordinates. Axes may be negative.

namespace primfuse {

/// Each element's i64 coordinate along `axis`. It broadcasts to x.
Tensor coordinates(Tensor x, int64_t axis);
/// Column minus row, in the last two axes: 0 on the main diagonal and positive above. It broadcasts to x.
Tensor diagonal_offsets(Tensor x);

/// These zero what lies below or above a diagonal of the last two axes.
Tensor triu(Tensor x, const TensorLike& diagonal);
Tensor tril(Tensor x, const TensorLike& diagonal);

/// A bool tensor with a new axis of `depth` elements, true at each index that is in [0, depth).
Tensor one_hot(Tensor index, const Dim& depth, int64_t axis);
/// 1 at the first maximum along the axis, and 0 elsewhere.
Tensor hardmax(Tensor x, int64_t axis);

// In these, a negative index counts from the end, and one outside its own axis is an error at run time.

/// Where gather_elements reads in the flattened x.
Tensor element_offsets(Tensor x, Tensor index, int64_t axis);
/// x with the axes that gather_nd indexes merged into its first, and where it reads along that axis.
std::pair<Tensor, Tensor> slice_offsets(Tensor x, Tensor index, int64_t batch_rank);

/// Of the shape of `index`: each element keeps its coordinates, except that along `axis`.
Tensor gather_elements(Tensor x, Tensor index, int64_t axis);
/// The last axis of `index` holds coordinates in the axes of x that follow the `batch_rank` shared ones.
Tensor gather_nd(Tensor x, Tensor index, int64_t batch_rank);

/// The first two axes of x are time and batch, in either order. Reverses the first `lengths[b]` steps of each
/// sample b. A length beyond the axis is an error at run time.
Tensor reverse_prefixes(Tensor x, Tensor lengths, int time_axis);

/// `gather` at the i64 indices where `wanted` holds, and 0 elsewhere. The axis is not empty.
Tensor gather_or_zero(Tensor x, Tensor index, Tensor wanted, int axis);

}  // namespace primfuse
