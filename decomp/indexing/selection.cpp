// Ops that select elements by their values, so that the data decides how many there are.

#include <tuple>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/found_dims.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// The stable order of a matrix's rows, by their first column, then by their second, and so on.
Tensor order_of_rows(Tensor rows) {
  if (rows.dim(1) == 1) return argsort(squeeze(rows, {1}));
  const auto by_column = [](const Iteration& at) {
    const Tensor order = at.carried[0];
    return Tensors{prim::gather_clamped(order, argsort(prim::gather_clamped(at.slices[0], order, 0)), 0)};
  };
  return loop(rows.graph(), {.trips = rows.dim(1), .reversed = true}, {prim::iota(rows.graph(), rows.dim(0))},
              {transpose(rows, {1, 0})}, by_column)[0];
}

std::tuple<Tensor, Tensor, Tensor, Tensor> unique_rule(Tensor x, const Ints& axis, DType dtype,
                                                       bool is_sorted) {
  if (axis.size() > 1) fail("takes one axis or none, got [{}]", joined(axis));
  const auto [values, first, inverse, counts] =
      unique(x, axis.empty() ? std::nullopt : std::optional(axis[0]), is_sorted);
  return {values, cast(first, dtype), cast(inverse, dtype), cast(counts, dtype)};
}

/// NumPy's: the slices along the axis where the vector `condition` is true. That may be the shorter.
Tensor compress(Tensor x, Tensor condition, std::optional<int64_t> axis) {
  return gather(axis ? x : flatten(x, 0, -1), positions_of(require_rank(condition, 1, "the condition")),
                axis.value_or(0));
}

/// Repeats slice i along the axis `repeats[i]` times.
Tensor repeat_by_counts(Tensor x, Tensor repeats, int64_t axis) {
  const Dim length = x.dim(resolve_axis(axis, x.rank()));
  const Tensor counts =
      cast(require_shape(require_integer(repeats, "repeats"), {length}, "repeats"), DType::i64);
  const Dim total = find_dim(where(min(counts) < 0, -1, sum(counts)));
  // The source moves on by one at the end of each run.
  const Tensor zeros = full(x.graph(), {total + 1}, 0, DType::i64);
  const Tensor ends = scatter(zeros, cumsum(counts, 0), full_like(counts, 1), 0, ScalarOp::add);
  return gather(x, cumsum(slice(ends, {0}, {0}, {total}), 0), axis);
}

}  // namespace

Tensor positions_of(Tensor mask, const std::optional<Dim>& most) {
  const Tensor flat = cast(flatten(mask, 0, -1), DType::boolean);
  const Dim length = flat.dim(0);
  if (const auto all = flat.uniform()) return prim::iota(mask.graph(), all->as_integer() * length);
  const Dim count = find_dim(sum(cast(flat, DType::i32)), 0, most ? min(*most, length) : length);
  // A stable sort puts them first.
  return prim::sort(where(flat, 0, full(mask.graph(), {}, Scalar::highest(DType::u32), DType::u32)), count);
}

Tensor nonzero(Tensor x) {
  const Tensor positions = positions_of(x);
  if (x.rank() == 0) return full(x.graph(), {positions.dim(0), 0}, 0, DType::i64);
  Tensors columns(x.rank(), cast(positions, DType::i32));
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    columns[axis - 1] = columns[axis] / x.dim(axis);
    columns[axis] = columns[axis] - columns[axis - 1] * x.dim(axis);
  }
  return cast(stack(columns, 1), DType::i64);
}

Tensor masked_select(Tensor x, Tensor mask) {
  if (mask.dtype() != DType::boolean) fail("the mask must be bool, got {}", mask.type());
  const Tensors both = broadcast_tensors({x, mask});
  return prim::gather_clamped(flatten(both[0], 0, -1), positions_of(both[1]), 0);
}

Unique unique(Tensor x, std::optional<int64_t> axis, bool sorted) {
  Graph& graph = x.graph();
  const auto take = [](Tensor from, Tensor index) { return prim::gather_clamped(from, index, 0); };
  const Tensor slices = axis ? move_axis(x, *axis, 0) : flatten(x, 0, -1);
  const Dim length = slices.dim(0);
  const Tensor rows =
      prim::reshape(slices, {length, element_count(subshape(slices.shape(), 1, slices.rank()))});
  const Tensor order = order_of_rows(rows), place = prim::iota(graph, length);
  const Tensor is_new = (place == 0) | any(take(rows, order) != take(rows, take(order, place - 1)), {1});
  const Tensor starts = positions_of(is_new), group = prim::iota(graph, starts.dim(0));

  Tensor first = take(order, starts);
  Tensor counts = where(group + 1 < starts.dim(0), take(starts, group + 1), length) - starts;
  Tensor inverse = take(cumsum(is_new, 0) - 1, argsort(cast(order, DType::i32)));
  if (!sorted) {
    const Tensor by_first = argsort(cast(first, DType::i32));
    first = take(first, by_first);
    counts = take(counts, by_first);
    inverse = take(argsort(cast(by_first, DType::i32)), inverse);
  }
  return {move_axis(take(slices, first), 0, axis.value_or(0)), first, inverse, counts};
}

void add_selection_rules(Rules& rules) {
  rules.add("nonzero", nonzero, "condition");
  rules.add("masked_select", masked_select, "x", "mask");
  rules.add("compress", compress, "x", "condition", "axis");
  rules.add("unique", unique_rule, "x", arg("axis") = Ints{}, arg("dtype") = DType::i64,
            arg("is_sorted") = true);
  rules.add("repeat_interleave_with_tensor_index", repeat_by_counts, "x", "repeats", "axis");
}

}  // namespace primfuse
