#include "decomp/convolution.h"

#include "decomp/elementwise.h"
#include "decomp/rearrange.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Splits an axis into (groups, the rest).
Tensor split_groups(Tensor x, int axis, int64_t groups) {
  Shape shape = x.shape();
  const Dim each = floor_div(shape[axis], groups);
  x.graph().constraints().require_equal(each * groups, shape[axis], "cannot split {} channels into {} groups",
                                        shape[axis], groups);
  shape[axis] = each;
  shape.insert(shape.begin() + axis, groups);
  return prim::reshape(x, shape);
}

void check_operands(Tensor x, Tensor weights, const Windows& windows, int64_t groups) {
  windows.check(x);
  if (groups < 1) fail("needs at least one group, got {}", groups);
  if (weights.dtype() != x.dtype() || weights.rank() != x.rank() ||
      subshape(weights.shape(), 2, x.rank()) != to_shape(windows.size)) {
    fail("cannot convolve {} with {} in windows of [{}]", x.type(), weights.type(), joined(windows.size));
  }
}

/// From patches [batch, positions..., taps..., channels] to [batch, positions..., outputs].
Tensor weigh(Tensor taken, Tensor weights, const Windows& windows, int64_t groups) {
  const int rank = windows.rank();
  // With one channel a group there is no dot worth tiling, and the vectors run across the groups.
  if (weights.dim(0) == groups && weights.dim(1) == 1) {
    return sum(taken * move_axis(flatten(weights, 0, 1), 0, rank), tap_axes(windows));
  }
  const Tensor a = move_axis(split_groups(taken, taken.rank() - 1, groups), taken.rank() - 1, 0);
  const Tensor b = move_axis(move_axis(split_groups(weights, 0, groups), 2, rank + 2), 1, rank + 2);
  return flatten(move_axis(prim::dot(a, b, 1, rank + 1), 0, rank + 1), rank + 1, rank + 2);
}

/// Puts stride - 1 zeros after each element along the spatial axes.
Tensor spread(Tensor x, const Ints& stride) {
  Shape parted = {x.dim(0), x.dim(1)};
  Shape gaps(2);
  Shape shape = parted;
  for (int axis = 0; axis < std::ssize(stride); ++axis) {
    parted = concatenated(parted, {x.dim(2 + axis), 1});
    gaps = concatenated(gaps, {0, stride[axis] - 1});
    shape.push_back(x.dim(2 + axis) * stride[axis]);
  }
  return prim::reshape(pad(prim::reshape(x, parted), {Shape(gaps.size()), gaps}, 0), shape);
}

}  // namespace

Tensor conv(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows, int64_t groups) {
  check_operands(x, weights, windows, groups);
  Constraints& shapes = x.graph().constraints();
  shapes.require_equal(x.dim(1), weights.dim(1) * groups, "cannot convolve {} with {} in {} groups", x.type(),
                       weights.type(), groups);
  return in_f32(x, [&](Tensor wide) {
    const Scalar zero = Scalar::integer(0, wide.dtype());
    const Tensor y =
        weigh(patches(channels_last(wide), windows, zero, zero), widened(weights), windows, groups);
    return channels_first(bias ? y + prim::reshape(widened(*bias), {y.dim(-1)}) : y);
  });
}

Tensor conv_transpose(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows,
                      int64_t groups) {
  check_operands(x, weights, windows, groups);
  Windows dense = windows;
  Tensor flipped = flatten(move_axis(split_groups(weights, 0, groups), 2, 1), 0, 1);
  for (int axis = 0; axis < windows.rank(); ++axis) {
    flipped = slice(flipped, {2 + axis}, {-1}, {-1 - windows.size[axis]}, {-1});
    dense.stride[axis] = 1;
    dense.padding.before[axis] = windows.span(axis) - 1 - windows.padding.before[axis];
    dense.padding.after[axis] = windows.span(axis) - windows.stride[axis] - windows.padding.after[axis];
  }
  return conv(spread(x, windows.stride), flipped, bias, dense, groups);
}

}  // namespace primfuse
