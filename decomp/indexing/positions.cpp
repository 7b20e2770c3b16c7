#include "decomp/indexing/positions.h"

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/indexing.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {

Tensor checked_indices(Tensor index, const Dim& extent) {
  return gather(prim::iota(index.graph(), extent), index);
}

Tensor unless_column(Tensor index) {
  return index.rank() == 2 && index.dim(1) == 1 ? squeeze(index, {1}) : index;
}

Tensor coordinates(Tensor x, int64_t axis) {
  return along_axis(prim::iota(x.graph(), x.dim(resolve_axis(axis, x.rank()))), axis, x.rank());
}

Tensor diagonal_offsets(Tensor x) {
  if (x.rank() < 2) fail("needs at least two axes, got {}", x.type());
  return coordinates(x, -1) - coordinates(x, -2);
}

Tensor one_hot(Tensor index, const Dim& depth, int64_t axis) {
  index.graph().constraints().require_at_most(0, depth, "the depth cannot be negative, got {}", depth);
  const int along = resolve_axis(axis, index.rank() + 1);
  const Tensor classes = along_axis(prim::iota(index.graph(), depth), along, index.rank() + 1);
  return equal(unsqueeze(cast(index, DType::i64), {along}), classes);
}

Tensor hardmax(Tensor x, int64_t axis) {
  return cast(equal(coordinates(x, axis), argmax(x, axis, keep_dims)), x.dtype());
}

Tensor element_offsets(Tensor x, Tensor index, int64_t axis) {
  if (index.rank() != x.rank()) fail("needs indices of the rank of {}, got {}", x.type(), index.type());
  const int along = resolve_axis(axis, x.rank());
  const Shape strides = dense_strides(x.shape());
  Tensor offset = checked_indices(index, x.dim(along)) * strides[along];
  for (int other = 0; other < x.rank(); ++other) {
    if (other == along) continue;
    x.graph().constraints().require_at_most(index.dim(other), x.dim(other),
                                            "the indices {} are longer than {} along axis {}", index.type(),
                                            x.type(), other);
    offset = offset + coordinates(index, other) * strides[other];
  }
  return offset;
}

std::pair<Tensor, Tensor> slice_offsets(Tensor x, Tensor index, int64_t batch_rank) {
  if (batch_rank < 0 || batch_rank >= std::min(x.rank(), index.rank())) {
    fail("{} and {} cannot share {} batch axes", x.type(), index.type(), batch_rank);
  }
  const int batch = static_cast<int>(batch_rank);
  const std::optional<int64_t> count = index.dim(-1).constant();
  if (!count || *count < 1 || *count > x.rank() - batch) {
    fail("the last axis of the indices needs a constant extent from 1 to {}, got {}", x.rank() - batch,
         index.type());
  }
  const int indexed = batch + static_cast<int>(*count);
  const Shape strides = dense_strides(subshape(x.shape(), 0, indexed));
  const Tensors columns = split_with_num(index, *count, -1);
  Tensor offset = full(x.graph(), columns[0].shape(), 0, DType::i64);
  for (int axis = 0; axis < batch; ++axis) {
    x.graph().constraints().require_equal(index.dim(axis), x.dim(axis), "{} and {} differ in batch axis {}",
                                          x.type(), index.type(), axis);
    offset = offset + coordinates(offset, axis) * strides[axis];
  }
  for (int axis = batch; axis < indexed; ++axis) {
    offset = offset + checked_indices(columns[axis - batch], x.dim(axis)) * strides[axis];
  }
  return {flatten(x, 0, indexed - 1), squeeze(offset, {-1})};
}

Tensor gather_elements(Tensor x, Tensor index, int64_t axis) {
  return gather(flatten(x, 0, -1), element_offsets(x, index, axis));
}

Tensor gather_nd(Tensor x, Tensor index, int64_t batch_rank) {
  const auto [slices, offsets] = slice_offsets(x, index, batch_rank);
  return gather(slices, offsets);
}

Tensor reverse_prefixes(Tensor x, Tensor lengths, int time_axis) {
  if (x.rank() < 2 || lengths.rank() != 1)
    fail("needs sequences and a vector of lengths, got {} and {}", x.type(), lengths.type());
  if (time_axis != 0 && time_axis != 1) fail("the time axis must be 0 or 1, got {}", time_axis);
  const int batch_axis = 1 - time_axis;
  x.graph().constraints().require_equal(lengths.dim(0), x.dim(batch_axis),
                                        "needs a length for each sample of {}, got {}", x.type(),
                                        lengths.type());
  const auto counting = [&](int axis) { return along_axis(prim::iota(x.graph(), x.dim(axis)), axis, 2); };
  const Tensor length = along_axis(cast(require_integer(lengths, "lengths"), DType::i64), batch_axis, 2);
  const Tensor step = counting(time_axis);
  const Tensor source =
      checked_indices(where(less_than(step, length), length - 1 - step, step), x.dim(time_axis));
  const Shape strides = {x.dim(1), 1};
  return gather(flatten(x, 0, 1), source * strides[time_axis] + counting(batch_axis) * strides[batch_axis]);
}

Tensors indices_of_mask(Tensor x, int first, Tensor mask) {
  if (mask.rank() == 0 || first + mask.rank() > x.rank())
    fail("the mask {} needs from 1 to {} axes to index {}", mask.type(), x.rank() - first, x.type());
  return unbind(nonzero(require_shape(mask, subshape(x.shape(), first, first + mask.rank()), "the mask")), 1);
}

Tensor gather_or_zero(Tensor x, Tensor index, Tensor wanted, int axis) {
  // The sign carries the condition, so that it is not computed again for each element that shares the index.
  const Tensor marked = where(wanted, index, -1);
  const Shape leading = concatenated(marked.shape(), Shape(x.rank() - axis - 1, 1));
  return where(less_than(prim::reshape(marked, leading), 0), 0, gather(x, marked, axis));
}

}  // namespace primfuse
