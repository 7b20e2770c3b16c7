#include "decomp/pooling.h"

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/rearrange.h"
#include "decomp/reductions.h"
#include "decomp/scatter.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor patches_of(Tensor x, const Windows& windows, Scalar outside) {
  windows.check(x);
  return patches(channels_last(x), windows, outside, outside);
}

Tensor sum_pool(Tensor x, const Windows& windows) {
  return sum(patches_of(x, windows, Scalar::integer(0, x.dtype())), tap_axes(windows));
}

/// The row-major index of each element of a tensor of this shape.
Tensor numbered(Graph& graph, const Shape& shape) {
  return reshape(arange(graph, 0, element_count(shape)), shape, true);
}

Tensor adaptive_pool_along(Tensor x, int axis, const Dim& count, bool averages) {
  const auto reduce = [&](Tensor windows) {
    return averages ? mean(windows, {axis + 1}) : max(windows, {axis + 1});
  };
  const Dim extent = x.dim(axis);
  if (exact_quotient(extent, count)) return reduce(split_axis(x, axis, count));
  // Each window gets the length of the longest, and its surplus is masked.
  Graph& graph = x.graph();
  const Tensor index = unsqueeze(arange(graph, 0, count), {1});
  const Tensor start = index * extent / count;
  const Tensor end = ((index + 1) * extent + (count - 1)) / count;
  const Tensor places = start + arange(graph, 0, ceil_div(extent, count) + 1);
  const Tensor windows = gather(x, minimum(places, end - 1), axis);
  if (!averages) return reduce(windows);
  const Ints inner(x.rank() - axis - 1, -1);
  return sum(where(unsqueeze(less_than(places, end), inner), windows, 0), {axis + 1}) /
         cast(unsqueeze(squeeze(end - start, {1}), inner), x.dtype());
}

Tensor adaptive_pool(Tensor x, const Shape& extents, bool averages) {
  if (x.rank() < 3 || std::ssize(extents) != x.rank() - 2)
    fail("needs an extent for each spatial axis of {}, got {}", x.type(), extents);
  for (const Dim& extent : extents)
    x.graph().constraints().require_at_most(1, extent, "cannot pool to {}", extents);
  return in_f32(x, [&](Tensor wide) {
    Tensor y = channels_last(wide);
    const Ints spatial = axis_run(1, std::ssize(extents));
    if (element_count(extents) == 1)
      return channels_first(averages ? mean(y, spatial, keep_dims) : max(y, spatial, keep_dims));
    for (int axis = 0; axis < std::ssize(extents); ++axis)
      y = adaptive_pool_along(y, 1 + axis, extents[axis], averages);
    return channels_first(y);
  });
}

}  // namespace

Tensor adaptive_average_pool(Tensor x, const Shape& extents) {
  return adaptive_pool(require_real(x), extents, true);
}
Tensor adaptive_max_pool(Tensor x, const Shape& extents) { return adaptive_pool(x, extents, false); }

Tensor max_pool(Tensor x, const Windows& windows) {
  return channels_first(max(patches_of(x, windows, Scalar::lowest(x.dtype())), tap_axes(windows)));
}

Tensor max_pool_indices(Tensor x, const Windows& windows, bool column_major) {
  const Scalar nowhere = Scalar::highest(DType::i64);
  const Tensor values = patches_of(x, windows, Scalar::lowest(x.dtype()));
  const Tensor places = patches_of(numbered(x.graph(), x.shape()), windows, nowhere);
  const Tensor wins =
      logical_or(equal(values, max(values, tap_axes(windows), keep_dims)), not_equal(values, values));
  const Tensor first = channels_first(min(where(wins, places, nowhere), tap_axes(windows)));
  if (!column_major) return first;

  Shape turned = x.shape();
  Ints order = axis_run(0, x.rank());
  std::reverse(turned.begin() + 2, turned.end());
  std::reverse(order.begin() + 2, order.end());
  return gather(flatten(transpose(numbered(x.graph(), turned), order), 0, -1), first);
}

Tensor max_unpool(Tensor x, Tensor indices, const Windows& windows) {
  windows.check(x);
  Shape shape = x.shape();
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const Dim padded = (shape[2 + axis] - 1) * windows.stride[axis] + windows.span(axis);
    shape[2 + axis] = padded - windows.padding.before[axis] - windows.padding.after[axis];
  }
  return prim::reshape(scatter(full(x.graph(), {element_count(shape)}, 0, x.dtype()), indices, x, 0), shape);
}

Tensor average_pool(Tensor x, const Windows& windows, bool counts_padding) {
  return in_f32(require_real(x), [&](Tensor wide) {
    const Tensor sums = sum_pool(wide, windows);
    const auto is_zero = [](const Dim& amount) { return amount == 0; };
    const bool padded =
        !std::ranges::all_of(concatenated(windows.padding.before, windows.padding.after), is_zero);
    if (!windows.ceil_mode && (counts_padding || !padded))
      return channels_first(sums / element_count(to_shape(windows.size)));

    const Shape plane = concatenated(concatenated(Shape{1}, subshape(x.shape(), 2, x.rank())), Shape{1});
    const Tensor counted =
        patches(full(x.graph(), plane, 1, wide.dtype()), windows,
                Scalar::integer(counts_padding, wide.dtype()), Scalar::integer(0, wide.dtype()));
    return channels_first(sums / sum(counted, tap_axes(windows)));
  });
}

Tensor lp_pool(Tensor x, const Windows& windows, double p) {
  if (!(p > 0)) fail("needs a positive p, got {}", p);
  return in_f32(require_real(x), [&](Tensor wide) {
    return channels_first(elementwise_pow(sum_pool(elementwise_pow(abs(wide), p), windows), 1 / p));
  });
}

Tensor global_lp_pool(Tensor x, double p) {
  if (!(p > 0)) fail("needs a positive p, got {}", p);
  if (x.rank() < 3) fail("needs a tensor of batch, channels and spatial axes, got {}", x.type());
  return in_f32(require_real(x), [&](Tensor wide) {
    return elementwise_pow(sum(elementwise_pow(abs(wide), p), axis_run(2, x.rank() - 2), keep_dims), 1 / p);
  });
}

Tensor local_response_norm(Tensor x, const LocalResponse& response) {
  const int64_t size = response.size;
  if (x.rank() < 2) fail("needs a tensor of batch and channels, got {}", x.type());
  if (size < 1 || size > max_extent) fail("the size must be from 1 to {}, got {}", max_extent, size);
  return in_f32(require_real(x), [&](Tensor wide) {
    Padding padding{Shape(x.rank()), Shape(x.rank())};
    padding.before[1] = (size - 1) / 2;
    padding.after[1] = size / 2;
    const Tensor squares = prim::window(pad(wide * wide, padding, 0), 1, x.dim(1), size, 1, 1);
    const double factor = response.alpha / static_cast<double>(size);
    return wide * elementwise_pow(response.bias + factor * sum(squares, {2}), -response.beta);
  });
}

}  // namespace primfuse
