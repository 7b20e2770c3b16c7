#include "decomp/scatter.h"

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/positions.h"
#include "decomp/rearrange.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {

Tensor scatter(Tensor x, Tensor index, Tensor updates, int64_t axis, std::optional<ScalarOp> combine) {
  const int along = resolve_axis(axis, x.rank());
  const Shape outer = subshape(x.shape(), 0, along);
  const Shape inner = subshape(x.shape(), along + 1, x.rank());
  const TensorType needed{x.dtype(), concatenated(concatenated(outer, index.shape()), inner)};
  const auto message = [&] { return fmt::format("the updates must be {}, got {}", needed, updates.type()); };
  if (updates.dtype() != needed.dtype || updates.rank() != needed.rank()) fail("{}", message());
  for (int each = 0; each < needed.rank(); ++each)
    x.graph().constraints().require(Constraint::Kind::equal, needed.shape[each], updates.dim(each), message);

  const Shape count = {element_count(index.shape())};
  const Tensor indices = prim::reshape(index, count);
  const Tensor slices = prim::reshape(updates, concatenated(concatenated(outer, count), inner));
  if (!combine) return prim::scatter(x, indices, slices, along, combine);
  if (x.dtype() == DType::boolean && combine == ScalarOp::add) combine = ScalarOp::maximum;
  if (x.dtype() == DType::boolean && combine == ScalarOp::multiply) combine = ScalarOp::minimum;
  return in_f32(x,
                [&](Tensor wide) { return prim::scatter(wide, indices, widened(slices), along, combine); });
}

Tensor scatter_elements(Tensor x, Tensor index, Tensor updates, int64_t axis,
                        std::optional<ScalarOp> combine) {
  const Tensor offsets = element_offsets(x, index, axis);
  return prim::reshape(scatter(flatten(x, 0, -1), offsets, updates, 0, combine), x.shape());
}

Tensor scatter_nd(Tensor x, Tensor index, Tensor updates, std::optional<ScalarOp> combine) {
  const auto [slices, offsets] = slice_offsets(x, index, 0);
  return prim::reshape(scatter(slices, offsets, updates, 0, combine), x.shape());
}

Tensor scatter_runs(Tensor x, Tensor starts, Tensor updates, int64_t axis, bool wraps) {
  Graph& graph = x.graph();
  const int along = resolve_axis(axis, x.rank());
  if (along == 0) fail("cannot write along the batch axis of {}", x.type());
  const Dim extent = x.dim(along), length = updates.dim(along);
  graph.constraints().require_at_most(length, extent, "the updates {} do not fit in {}", updates.type(),
                                      x.type());
  graph.constraints().require_equal(starts.dim(0), x.dim(0), "needs a start for each sample of {}, got {}",
                                    x.type(), starts.type());

  const Tensor wanted = along_axis(cast(starts, DType::i64), 0, along + 1) + prim::iota(graph, length);
  // Gathering checks each position against its own axis.
  const Tensor position = wraps ? remainder(wanted, extent) : gather(prim::iota(graph, extent), wanted);
  const Shape outer = concatenated(subshape(x.shape(), 0, along), {1});
  const Tensor run = prim::reshape(prim::iota(graph, element_count(outer)), outer);
  return prim::reshape(scatter(flatten(x, 0, along), run * extent + position, updates, 0), x.shape());
}

}  // namespace primfuse
