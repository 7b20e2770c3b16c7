#include "decomp/indexing/scatter.h"

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/indexing/positions.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/shapes/shapes.h"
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
  if (index.rank() > 0 && index.dim(-1) == 0) {
    // A tuple without coordinates addresses all of x.
    const Tensor zeros = full(x.graph(), subshape(index.shape(), 0, index.rank() - 1), 0, DType::i64);
    return squeeze(scatter(unsqueeze(x, {0}), zeros, updates, 0, combine), {0});
  }
  const auto [slices, offsets] = slice_offsets(x, index, 0);
  return prim::reshape(scatter(slices, offsets, updates, 0, combine), x.shape());
}

Tensor scatter_mean(Tensor x, Tensor updates, const std::function<Tensor(Tensor, Tensor)>& accumulate) {
  if (x.dtype() == DType::boolean || updates.dtype() != x.dtype())
    fail("a mean needs numbers of one dtype, got {} and {}", x.type(), updates.type());
  const DType wide = is_real(x.dtype()) ? DType::f64 : x.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const auto total = [&](auto term) { return accumulate(term(cast(x, wide)), term(cast(updates, wide))); };
  const Tensor count = total([](Tensor each) { return full_like(each, 1); });
  constexpr int64_t above_any_count = 2 * (max_extent + 1);

  if (byte_size(x.dtype()) < byte_size(wide)) {
    const Tensor sums = total([](Tensor each) { return each; });
    return cast(is_real(wide) ? sums / count : floor_divide(sums, count), x.dtype());
  }
  if (is_real(wide)) {
    const Tensor plain = total([](Tensor each) { return each; }) / count;
    const Tensor shrunk = total([](Tensor each) { return each / above_any_count; }) / count;
    return where(logical_or(isinf(plain), isnan(plain)), shrunk * above_any_count, plain);
  }
  // Long division, with two digits of 32 bits.
  const Tensor high = total([](Tensor each) { return floor_divide(each, above_any_count); });
  const Tensor low = total([](Tensor each) { return remainder(each, above_any_count); });
  const Tensor rest = cast(remainder(high, count) * above_any_count + low, DType::u64);
  return floor_divide(high, count) * above_any_count + cast(rest / cast(count, DType::u64), wide);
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
