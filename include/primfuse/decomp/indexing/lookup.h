#pragma once

#include <optional>

#include "ir/graph.h"

// Ops that read a table at integer indices. An index out of range is an error at run time.

namespace primfuse {

/// The indices as i64, with the negative ones out of range, where a gather would count them from the end.
Tensor without_wrapping(Tensor index, const Dim& extent);

/// The row of the matrix `weight` for each index, or zeros for `padding_index`. No other index is negative.
Tensor embedding(Tensor index, Tensor weight, std::optional<int64_t> padding_index = {});
/// A gather at a vector, or a column, of indices. A negative one counts from the end.
Tensor index_select(Tensor x, Tensor index, int64_t axis = 0);
/// Element (i, j) is x[i, index[i, j]]. No index is negative.
Tensor index_sample(Tensor x, Tensor index);

}  // namespace primfuse
