#include "decomp/shapes/padding.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// What the negative amounts cut, and what the positive ones add.
std::pair<Padding, Padding> by_sign(Tensor x, const Padding& padding) {
  if (std::ssize(padding.before) != x.rank() || std::ssize(padding.after) != x.rank()) {
    fail("padding {} needs {} amounts on each side, got {} and {}", x.type(), x.rank(), padding.before,
         padding.after);
  }
  Padding cuts, added;
  for (int axis = 0; axis < x.rank(); ++axis) {
    cuts.before.push_back(max(-padding.before[axis], 0));
    cuts.after.push_back(max(-padding.after[axis], 0));
    added.before.push_back(max(padding.before[axis], 0));
    added.after.push_back(max(padding.after[axis], 0));
  }
  return {cuts, added};
}

Tensor cut(Tensor x, const Padding& cuts) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = shape[axis] - cuts.before[axis] - cuts.after[axis];
  return shape == x.shape() ? x : prim::slice(x, cuts.before, Ints(x.rank(), 1), shape);
}

Tensor filled(Tensor x, const Padding& added, const TensorLike& value) {
  const Tensor filler = full(x.graph(), {}, value.tensor() ? reshape(*value.tensor(), {}) : value, x.dtype());
  if (filler.uniform()) return prim::pad(x, added.before, added.after, *filler.uniform());
  const Tensor inside =
      prim::pad(full(x.graph(), x.shape(), true, DType::boolean), added.before, added.after, literal(false));
  return where(inside, prim::pad(x, added.before, added.after, Scalar::integer(0, x.dtype())), filler);
}

}  // namespace

Tensor source_of(Tensor position, const Dim& extent, Border border) {
  if (border == Border::edge) return maximum(minimum(position, extent - 1), 0);
  if (border == Border::wrap) return remainder(position, extent);
  const bool repeats_edge = border == Border::symmetric;
  const Dim period = max(repeats_edge ? 2 * extent : 2 * extent - 2, 1);
  const Tensor phase = remainder(position, period);
  return minimum(phase, (repeats_edge ? period - 1 : period) - phase);
}

Tensor pad(Tensor x, const Padding& padding, const TensorLike& value) {
  const auto [cuts, added] = by_sign(x, padding);
  for (int axis = 0; axis < x.rank(); ++axis) {
    // A cut that is longer than x goes on into the padding at the other end.
    const auto overruns = [&](const Dim& taken, const Dim& opposite) {
      return opposite != 0 && !provably_at_most(taken, x.dim(axis));
    };
    if (overruns(cuts.before[axis], added.after[axis]) || overruns(cuts.after[axis], added.before[axis]))
      return cut(filled(x, added, value), cuts);
  }
  return filled(cut(x, cuts), added, value);
}

Tensor pad(Tensor x, const Padding& padding, Border border) {
  const auto [cuts, rest] = by_sign(x, padding);
  x = cut(x, cuts);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (rest.before[axis] == 0 && rest.after[axis] == 0) continue;
    const Tensor positions = arange(x.graph(), -rest.before[axis], x.dim(axis) + rest.after[axis]);
    x = gather(x, source_of(positions, x.dim(axis), border), axis);
  }
  return x;
}

Tensor crop_or_pad(Tensor x, const Shape& shape, Anchor anchor) {
  const auto share_before = [&](const Dim& total) {
    return anchor == Anchor::start ? 0 : floor_div(total, 2);
  };
  Shape starts, kept;
  Padding padding;
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.graph().constraints().require_at_most(0, shape[axis], "no extent may be negative, got {}", shape);
    kept.push_back(min(x.dim(axis), shape[axis]));
    starts.push_back(share_before(max(x.dim(axis) - shape[axis], 0)));
    padding.before.push_back(share_before(max(shape[axis] - x.dim(axis), 0)));
    padding.after.push_back(shape[axis] - kept.back() - padding.before.back());
  }
  if (kept != x.shape()) x = prim::slice(x, starts, Ints(x.rank(), 1), kept);
  return kept == shape ? x : prim::pad(x, padding.before, padding.after, Scalar::integer(0, x.dtype()));
}

}  // namespace primfuse
