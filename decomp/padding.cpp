#include "decomp/padding.h"

#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Cuts x by the negative amounts, and leaves the positive ones.
Tensor cut_negative(Tensor x, Padding& padding) {
  if (std::ssize(padding.before) != x.rank() || std::ssize(padding.after) != x.rank()) {
    fail("padding {} needs {} amounts on each side, got {} and {}", x.type(), x.rank(), padding.before,
         padding.after);
  }
  Shape starts;
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    starts.push_back(max(-padding.before[axis], 0));
    shape[axis] = shape[axis] - starts.back() - max(-padding.after[axis], 0);
    padding.before[axis] = max(padding.before[axis], 0);
    padding.after[axis] = max(padding.after[axis], 0);
  }
  return shape == x.shape() ? x : prim::slice(x, starts, Ints(x.rank(), 1), shape);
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
  Padding rest = padding;
  x = cut_negative(x, rest);
  const Tensor filler = full(x.graph(), {}, value.tensor() ? reshape(*value.tensor(), {}) : value, x.dtype());
  if (filler.uniform()) return prim::pad(x, rest.before, rest.after, *filler.uniform());
  const Tensor inside =
      prim::pad(full(x.graph(), x.shape(), true, DType::boolean), rest.before, rest.after, literal(false));
  return where(inside, prim::pad(x, rest.before, rest.after, Scalar::integer(0, x.dtype())), filler);
}

Tensor pad(Tensor x, const Padding& padding, Border border) {
  Padding rest = padding;
  x = cut_negative(x, rest);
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
