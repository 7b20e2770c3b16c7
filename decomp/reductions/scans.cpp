#include "decomp/reductions/scans.h"

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/rearrange.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Moves the elements one place along `axis`, and puts `first` in front.
Tensor shifted(Tensor x, int axis, Scalar first) {
  const Shape nothing(x.rank());
  Shape before = nothing;
  before[axis] = 1;
  return prim::slice(prim::pad(x, before, nothing, first), nothing, Ints(x.rank(), 1), x.shape());
}

Tensor running(ScalarOp op, Tensor x, int64_t axis, bool exclusive, bool reverse) {
  if (x.rank() == 0) return prim::reshape(running(op, prim::reshape(x, {1}), axis, exclusive, reverse), {});
  const int along = resolve_axis(axis, x.rank());
  if (reverse) return flip(running(op, flip(x, {along}), along, exclusive, false), {along});
  const Tensor wide = is_real(x.dtype()) ? cast(x, DType::f64) : x;
  const Tensor totals = cast(prim::scan(op, wide, along), x.dtype());
  return exclusive ? shifted(totals, along, identity_of(op, x.dtype())) : totals;
}

}  // namespace

Tensor cumsum(Tensor x, int64_t axis, bool exclusive, bool reverse) {
  return running(ScalarOp::add, x, axis, exclusive, reverse);
}

Tensor cumprod(Tensor x, int64_t axis, bool exclusive, bool reverse) {
  return running(ScalarOp::multiply, x, axis, exclusive, reverse);
}

}  // namespace primfuse
