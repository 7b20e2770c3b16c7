#pragma once

#include <utility>

#include "decomp/shapes.h"

// The arithmetic on coordinates that several ops share. Axes may be negative.

namespace primfuse {

/// Each element's i64 coordinate along `axis`. It broadcasts to x.
Tensor coordinates(Tensor x, int64_t axis);
/// Column minus row, in the last two axes: 0 on the main diagonal and positive above. It broadcasts to x.
Tensor diagonal_offsets(Tensor x);
/// Where the element at an i64 `position`, which may lie outside [0, extent), comes from.
Tensor source_of(Tensor position, const Dim& extent, Border border);
/// Indices of the shape [n, 1] become a vector, as in Paddle. Any others stay.
Tensor unless_column(Tensor index);

/// The indices as i64 in [0, extent). They are checked against their own axis, which a flat offset could
/// overrun unnoticed.
Tensor checked_indices(Tensor index, const Dim& extent);
/// Where gather_elements reads in the flattened x.
Tensor element_offsets(Tensor x, Tensor index, int64_t axis);
/// x with the axes that gather_nd indexes merged into its first, and where it reads along that axis.
std::pair<Tensor, Tensor> slice_offsets(Tensor x, Tensor index, int64_t batch_rank);
/// A vector of indices for each axis of the mask, which must have the extents of x from the axis `first` on.
Tensors indices_of_mask(Tensor x, int first, Tensor mask);
/// `gather` at the i64 indices where `wanted` holds, and 0 elsewhere. The axis is not empty.
Tensor gather_or_zero(Tensor x, Tensor index, Tensor wanted, int axis);

}  // namespace primfuse
