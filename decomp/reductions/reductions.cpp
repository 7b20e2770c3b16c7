#include "decomp/reductions/reductions.h"

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/families.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Keeps the axes, with extent 1.
Tensor reduce_along(ScalarOp op, Tensor x, const Axes& axes) {
  return axes.empty() ? x : prim::reduce(op, x, axes);
}

Tensor drop_unless(bool keepdim, Tensor reduced, const Axes& axes) {
  return keepdim || axes.empty() ? reduced : prim::reshape(reduced, without_axes(reduced.shape(), axes));
}

Tensor reduce(ScalarOp op, Tensor x, const Ints& axes, bool keepdim) {
  const Axes along = resolve_axes(x, axes);
  return drop_unless(keepdim, in_f32(x, [&](Tensor wide) { return reduce_along(op, wide, along); }), along);
}

Tensor index_of_extreme(ScalarOp op, Tensor x, std::optional<int64_t> axis, bool keepdim) {
  if (!axis || x.rank() == 0) {
    const Tensor index =
        index_of_extreme(op, prim::reshape(x, {element_count(x.shape())}), axis.value_or(0), false);
    return keepdim ? prim::reshape(index, Shape(x.rank(), 1)) : index;
  }
  const int along = resolve_axis(*axis, x.rank());
  x.graph().constraints().require_at_most(1, x.dim(along), "axis {} of {} must not be empty", along,
                                          x.type());
  const Tensor wide = widened(x);
  Tensor is_extreme = equal(wide, prim::reduce(op, wide, {along}));
  // A NaN makes the extreme NaN, which equals nothing.
  if (is_real(x.dtype())) is_extreme = bitwise_or(is_extreme, isnan(wide));

  Shape line(x.rank(), 1);
  line[along] = x.dim(along);
  // i32 holds any index, in half the vector registers.
  const Tensor indices = prim::reshape(cast(prim::iota(x.graph(), x.dim(along)), DType::i32), line);
  const Tensor first = prim::reduce(ScalarOp::minimum, where(is_extreme, indices, max_extent), {along});
  return drop_unless(keepdim, cast(first, DType::i64), {along});
}

Tensor sum_as(Tensor x, const Ints& axes, std::optional<DType> dtype, bool keepdim) {
  const bool widens = x.dtype() == DType::boolean || x.dtype() == DType::i32;
  return sum(cast(x, dtype.value_or(widens ? DType::i64 : x.dtype())), axes, keepdim);
}

Tensor mean_all(Tensor x) { return mean(x); }

}  // namespace

Tensor sum(Tensor x, const Ints& axes, bool keepdim) { return reduce(ScalarOp::add, x, axes, keepdim); }
Tensor prod(Tensor x, const Ints& axes, bool keepdim) { return reduce(ScalarOp::multiply, x, axes, keepdim); }
Tensor max(Tensor x, const Ints& axes, bool keepdim) { return reduce(ScalarOp::maximum, x, axes, keepdim); }
Tensor min(Tensor x, const Ints& axes, bool keepdim) { return reduce(ScalarOp::minimum, x, axes, keepdim); }

Tensor mean(Tensor x, const Ints& axes, bool keepdim) {
  if (x.dtype() == DType::boolean) fail("needs a numeric tensor, got {}: cast it to f32", x.type());
  const Axes along = resolve_axes(x, axes);
  Dim count = 1;
  for (const int axis : along) count *= x.dim(axis);
  // A narrow integer holds neither the sum nor the count.
  const Tensor wide =
      is_real(x.dtype()) ? widened(x) : cast(x, is_signed(x.dtype()) ? DType::i64 : DType::u64);
  return drop_unless(keepdim, cast(reduce_along(ScalarOp::add, wide, along) / count, x.dtype()), along);
}

Tensor any(Tensor x, const Ints& axes, bool keepdim) {
  return cast(max(cast(x, DType::boolean), axes, keepdim), x.dtype());
}

Tensor argmax(Tensor x, std::optional<int64_t> axis, bool keepdim) {
  return index_of_extreme(ScalarOp::maximum, x, axis, keepdim);
}

Tensor argmin(Tensor x, std::optional<int64_t> axis, bool keepdim) {
  return index_of_extreme(ScalarOp::minimum, x, axis, keepdim);
}

void add_reduction_rules(Rules& rules) {
  using Reduction = Tensor(Tensor, const Ints&, bool);  // Tells max and min from those of dims.
  rules.add("sum", sum_as, "x", arg("axis") = Ints{}, "dtype", arg("keepdim") = false);
  rules.add("prod", prod, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add<Reduction>("max", max, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add<Reduction>("min", min, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("mean", mean, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("mean_all", mean_all, "x");
  rules.add("any", any, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("argmax", argmax, "x", "axis", arg("keepdim") = false);
  rules.add("argmin", argmin, "x", "axis", arg("keepdim") = false);
}

}  // namespace primfuse
