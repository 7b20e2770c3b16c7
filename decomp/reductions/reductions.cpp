#include <cmath>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/layers.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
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

/// With Paddle's `reduce_all`, which overrides the axes.
template <auto Reduce>
Tensor or_over_all(Tensor x, const Ints& axes, bool keepdim, bool reduce_all) {
  return Reduce(x, reduce_all ? Ints{} : axes, keepdim);
}

template <auto Find>
Tensor index_as(Tensor x, std::optional<int64_t> axis, bool keepdim, bool flat, std::optional<DType> dtype) {
  if (dtype && !is_integer(*dtype)) fail("dtype must be an integer type, got {}", *dtype);
  return cast(Find(x, flat ? std::nullopt : axis, keepdim), dtype.value_or(DType::i64));
}

/// Paddle's epsilon is for the gradient.
Tensor p_norm_rule(Tensor x, double porder, int64_t axis, double /*epsilon*/, bool keepdim, bool asvector) {
  return p_norm(x, porder, asvector ? Ints{} : Ints{axis}, keepdim);
}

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

Tensor all(Tensor x, const Ints& axes, bool keepdim) { return min(cast(x, DType::boolean), axes, keepdim); }

Tensor logsumexp(Tensor x, const Ints& axes, bool keepdim) {
  return in_f32(require_real(x), [&](Tensor wide) {
    // Shifting by an infinite maximum would give NaN.
    const Tensor peak = max(wide, axes, keep_dims);
    const Tensor shift = without_derivative(where(isinf(peak), 0, peak));
    const Tensor total = sum(exp(wide - shift), axes, keepdim);
    return log(total) + prim::reshape(shift, total.shape());
  });
}

Tensor p_norm(Tensor x, double p, const Ints& axes, bool keepdim) {
  if (std::isnan(p)) fail("the order cannot be nan");
  return in_f32(require_real(x), [&](Tensor wide) {
    const auto total = [&](Tensor terms) { return sum(terms, axes, keepdim); };
    // The maximum of nothing is -inf, and its norm 0.
    if (std::isinf(p))
      return p > 0 ? maximum(max_with_ties(Ties::each, abs(wide), axes, keepdim), 0)
                   : min(abs(wide), axes, keepdim);
    if (p == 0) return total(cast(not_equal(wide, 0), wide.dtype()));
    if (p == 1) return total(abs(wide));
    const Tensor powers = total(p == 2 ? square(wide) : elementwise_pow(abs(wide), p));
    // A norm of 0 has the gradient 0.
    return with_derivative(elementwise_pow(powers, 1 / p), powers,
                           [p](const Backward& at) { return at.g * chain_quotient(at.y, at.x[0] * p); });
  });
}

Tensor reduce_as(Tensor x, Tensor target) {
  const int added = x.rank() - target.rank();
  if (added < 0) fail("{} does not broadcast to {}", target.type(), x.type());
  Ints repeated = axis_run(0, added);
  for (int axis = added; axis < x.rank(); ++axis) {
    const Dim extent = target.dim(axis - added);
    if (extent == x.dim(axis)) continue;
    x.graph().constraints().require(Constraint::Kind::equal_or_one, extent, x.dim(axis), [&] {
      return fmt::format("{} does not broadcast to {}", target.type(), x.type());
    });
    if (extent == 1) {
      repeated.push_back(axis);
    } else if (target.dim(axis - added) != x.dim(axis)) {  // Only a call knows whether it was broadcast.
      Shape shape = x.shape();
      shape[axis] = extent;
      const Tensor is_one = full(x.graph(), {}, extent, DType::i64) == 1, total = sum(x, {axis}, keep_dims);
      x = where(is_one, total, crop_or_pad(x, shape));
    }
  }
  return repeated.empty() ? x : prim::reshape(sum(x, repeated, keep_dims), target.shape());
}

Tensor squared_l2_norm(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) { return prim::reshape(sum(square(wide)), {1}); });
}

Tensor frobenius_norm(Tensor x, const Ints& axes, bool keepdim) { return p_norm(x, 2, axes, keepdim); }

void add_reduction_rules(Rules& rules) {
  using Reduction = Tensor(Tensor, const Ints&, bool);  // Tells max and min from those of dims.
  rules.add("sum", sum_as, "x", arg("axis") = Ints{}, "dtype", arg("keepdim") = false);
  rules.add("prod", &or_over_all<prod>, "x", arg("axis") = Ints{}, arg("keepdim") = false,
            arg("reduce_all") = false);
  rules.add<Reduction>("max", max, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add<Reduction>("min", min, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add<Reduction>("amax", max, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add<Reduction>("amin", min, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("mean", mean, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("mean_all", mean_all, "x");
  rules.add("any", any, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("all", all, "x", arg("axis") = Ints{}, arg("keepdim") = false);
  rules.add("argmax", &index_as<argmax>, "x", "axis", arg("keepdim") = false, arg("flatten") = false,
            "dtype");
  rules.add("argmin", &index_as<argmin>, "x", "axis", arg("keepdim") = false, arg("flatten") = false,
            "dtype");
  rules.add("logsumexp", &or_over_all<logsumexp>, "x", arg("axis") = Ints{}, arg("keepdim") = false,
            arg("reduce_all") = false);
  rules.add("frobenius_norm", &or_over_all<frobenius_norm>, "x", arg("axis") = Ints{},
            arg("keep_dim") = false, arg("reduce_all") = false);
  rules.add("p_norm", p_norm_rule, "x", arg("porder") = 2.0, arg("axis") = -1, arg("epsilon") = 1e-12,
            arg("keepdim") = false, arg("asvector") = false);
  rules.add("reduce_as", reduce_as, "x", "target");
  rules.add("squared_l2_norm", squared_l2_norm, "x");
}

}  // namespace primfuse
