#include "decomp/spatial/windows.h"

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/shapes/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Shape around_spatial(const Shape& amounts) { return concatenated(concatenated(Shape{0}, amounts), Shape{0}); }

}  // namespace

void Windows::check(Tensor x) const {
  if (x.rank() < 3) fail("needs a tensor of batch, channels and spatial axes, got {}", x.type());
  const size_t spatial = x.rank() - 2;
  for (const Ints* values : {&size, &stride, &dilation}) {
    const auto possible = [](int64_t value) { return value >= 1 && value <= max_extent; };
    if (values->size() != spatial || !std::ranges::all_of(*values, possible)) {
      fail("needs {} positive window sizes, strides and dilations for {}, got [{}]", spatial, x.type(),
           joined(*values));
    }
  }
  if (padding.before.size() != spatial || padding.after.size() != spatial) {
    fail("needs {} amounts of padding on each side for {}, got {} and {}", spatial, x.type(), padding.before,
         padding.after);
  }
}

Ints window_size(Tensor weights) {
  const Shape shape = weights.shape();
  const auto size = shape.size() > 2 ? constant_values(subshape(shape, 2, shape.size())) : std::nullopt;
  if (!size) fail("needs weights with fixed spatial axes, got {}", weights.type());
  return *size;
}

Tensor channels_last(Tensor x) {
  return transpose(x, concatenated(concatenated({0}, axis_run(2, x.rank() - 2)), {1}));
}
Tensor channels_first(Tensor x) {
  return transpose(x, concatenated({0, x.rank() - 1}, axis_run(1, x.rank() - 2)));
}

Tensor patches(Tensor x, const Windows& windows, Scalar padded, Scalar overhanging) {
  const int rank = windows.rank();
  const Padding& padding = windows.padding;
  Shape counts;
  Shape overhangs;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim stride = windows.stride[axis];
    const Dim extent = x.dim(1 + axis) + padding.before[axis] + padding.after[axis];
    const Dim room = extent - windows.span(axis);
    const Dim count = windows.ceil_mode
                          ? min(ceil_div(room, stride) + 1, ceil_div(extent - padding.after[axis], stride))
                          : floor_div(room, stride) + 1;
    x.graph().constraints().require_at_most(
        windows.ceil_mode ? 1 : windows.span(axis), windows.ceil_mode ? count : extent,
        "a window that spans {} does not fit in {}", windows.span(axis), extent);
    counts.push_back(count);
    overhangs.push_back(windows.ceil_mode ? max((count - 1) * stride - room, 0) : 0);
  }
  x = pad(x, {around_spatial(padding.before), around_spatial(padding.after)}, padded);
  x = pad(x, {Shape(x.rank()), around_spatial(overhangs)}, overhanging);
  for (int axis = 0; axis < rank; ++axis) {
    x = prim::window(x, 1 + 2 * axis, counts[axis], windows.size[axis], windows.stride[axis],
                     windows.dilation[axis]);
  }
  const Ints positions_then_taps = concatenated(axis_run(1, rank, 2), axis_run(2, rank, 2));
  return transpose(x, concatenated(concatenated({0}, positions_then_taps), {x.rank() - 1}));
}

Ints tap_axes(const Windows& windows) { return axis_run(1 + windows.rank(), windows.rank()); }

}  // namespace primfuse
