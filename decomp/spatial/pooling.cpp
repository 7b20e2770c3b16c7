#include <algorithm>
#include <functional>
#include <limits>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/indexing.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "decomp/spatial/windows.h"
#include "ir/prim.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

/// Padding for a window that covers no more than this costs little, even around one pixel.
constexpr int64_t small_window = 4096;

/// Whether padding for the windows could dwarf x, which has its channels last.
bool may_dwarf(Tensor x, const Windows& windows) {
  int64_t area = 1;
  bool fits = true;
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const Dim padding = windows.padding.before[axis] + windows.padding.after[axis];
    if (padding == 0 && !windows.ceil_mode) continue;
    const int64_t reach = std::max(*windows.span(axis).constant(), padding.range().low);
    area = saturating::multiply(area, reach);
    fits = fits && provably_at_most(reach, x.dim(1 + axis));
  }
  return area > small_window && !fits;
}

/// The taps of each window along one spatial axis that lie within some bounds.
struct TapRun {
  Tensor position;  ///< Of the first.
  Tensor count;
};

/// Both are vectors over the `count` windows. Positions count from the image's first pixel.
TapRun taps_within(Graph& graph, const Windows& windows, int axis, const Dim& count, const Dim& low,
                   const Dim& high) {
  const int64_t dilation = windows.dilation[axis];
  const Tensor start = arange(graph, 0, count) * windows.stride[axis] - windows.padding.before[axis];
  const auto taps_before = [&](const Dim& bound) {
    return minimum((maximum(bound - start, 0) + (dilation - 1)) / dilation, windows.size[axis]);
  };
  return {start + taps_before(low) * dilation, maximum(taps_before(high) - taps_before(low), 0)};
}

/// Where the image ends, or the part of it that negative padding leaves.
Dim end_of_image(Tensor x, const Windows& windows, int axis) {
  return x.dim(1 + axis) + min(windows.padding.after[axis], 0);
}

/// How many windows there are along each spatial axis.
Shape window_counts(Tensor x, const Windows& windows) {
  const Scalar zero = Scalar::integer(0, x.dtype());
  return subshape(patches(x, windows, zero, zero).shape(), 1, 1 + windows.rank());
}

/// Replaces one spatial axis by its windows, and as many taps of each as can lie in the image.
Tensor taps_in_image(Tensor x, const Windows& windows, int axis, const Dim& count, Scalar outside) {
  Graph& graph = x.graph();
  const Dim end = end_of_image(x, windows, axis);
  const auto [first, inside] = taps_within(graph, windows, axis, count, 0, end);
  const Tensor tap =
      arange(graph, 0, min(ceil_div(x.dim(1 + axis), windows.dilation[axis]), windows.size[axis]));
  const Tensor exists = less_than(tap, unsqueeze(inside, {1}));
  const Tensor places = where(exists, unsqueeze(first, {1}) + tap * windows.dilation[axis], 0);
  return where(unsqueeze(exists, Ints(x.rank() - axis - 2, -1)), gather(x, places, 1 + axis),
               full(graph, {}, outside, x.dtype()));
}

/// A tensor to be pooled, and what stands for a tap outside the image.
struct Pooled {
  Tensor x;
  Scalar outside;
};
/// Reduces the taps of each tensor, which lie along these axes.
using Reducer = std::function<Tensors(const Tensors& taps, const Ints& axes)>;

/// The results have their channels last. Large windows are reduced an axis at a time, with no padding.
Tensors pool(const std::vector<Pooled>& all, const Windows& windows, const Reducer& reduce) {
  windows.check(all[0].x);
  Tensors values;
  for (const Pooled& each : all) values.push_back(channels_last(each.x));
  if (!may_dwarf(values[0], windows)) {
    for (size_t i = 0; i < all.size(); ++i)
      values[i] = patches(values[i], windows, all[i].outside, all[i].outside);
    return reduce(values, tap_axes(windows));
  }
  const Shape counts = window_counts(values[0], windows);
  for (int axis = 0; axis < windows.rank(); ++axis) {
    for (size_t i = 0; i < all.size(); ++i)
      values[i] = taps_in_image(values[i], windows, axis, counts[axis], all[i].outside);
    values = reduce(values, {2 + axis});
  }
  return values;
}

/// With its channels last.
Tensor sum_pool(Tensor x, const Windows& windows) {
  return pool({{x, Scalar::integer(0, x.dtype())}}, windows,
              [](const Tensors& taps, const Ints& axes) { return Tensors{sum(taps[0], axes)}; })[0];
}

/// How many taps of each window an average counts. It broadcasts to the result, and both have their channels
/// last.
Tensor counted_taps(Tensor x, const Windows& windows, bool counts_padding) {
  Graph& graph = x.graph();
  if (!may_dwarf(x, windows)) {
    const Shape plane = concatenated(concatenated(Shape{1}, subshape(x.shape(), 1, x.rank() - 1)), Shape{1});
    return sum(patches(full(graph, plane, 1, x.dtype()), windows, Scalar::integer(counts_padding, x.dtype()),
                       Scalar::integer(0, x.dtype())),
               tap_axes(windows));
  }
  const Shape counts = window_counts(x, windows);
  Tensor product = full(graph, {}, 1, x.dtype());
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const Dim low = counts_padding ? -windows.padding.before[axis] : 0;
    const Dim high =
        counts_padding ? x.dim(1 + axis) + windows.padding.after[axis] : end_of_image(x, windows, axis);
    const Tensor taps = taps_within(graph, windows, axis, counts[axis], low, high).count;
    product = product * along_axis(cast(taps, x.dtype()), 1 + axis, x.rank());
  }
  return product;
}

/// The row-major index of each element of a tensor of this shape.
Tensor numbered(Graph& graph, const Shape& shape) {
  return reshape(arange(graph, 0, element_count(shape)), shape, true);
}

Tensor adaptive_pool_along(Tensor x, int axis, const Dim& count, bool averages) {
  const auto reduce = [&](Tensor windows) {
    return averages ? mean(windows, {axis + 1}) : max_with_ties(Ties::first, windows, {axis + 1});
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
      return channels_first(averages ? mean(y, spatial, keep_dims)
                                     : max_with_ties(Ties::first, y, spatial, keep_dims));
    for (int axis = 0; axis < std::ssize(extents); ++axis)
      y = adaptive_pool_along(y, 1 + axis, extents[axis], averages);
    return channels_first(y);
  });
}

/// No strides means that the windows abut, and no dilations means dilations of 1.
Windows pool_windows(Tensor x, const Shape& size, const Ints& strides, const Shape& paddings,
                     const Ints& dilations, bool ceil_mode, const std::string& algorithm = "EXPLICIT") {
  const std::optional<Ints> fixed = constant_values(size);
  if (!fixed) fail("needs a window of a fixed size, got {}; pin the dims with --dim", size);
  if (std::ranges::any_of(paddings, [](const Dim& amount) { return provably_at_most(amount, -1); }))
    fail("paddings cannot be negative, got {}", paddings);
  Windows windows = windows_of(x, *fixed, strides.empty() ? *fixed : strides,
                               dilations.empty() ? Ints(size.size(), 1) : dilations, paddings, algorithm);
  windows.ceil_mode = ceil_mode;
  return windows;
}

/// With `ceil_mode`, Paddle keeps a last window that starts beyond the input. Its result is `empty`.
Tensor with_empty_windows(Tensor pooled, Tensor x, const Windows& windows, Scalar empty) {
  Padding missing{Shape(x.rank()), Shape(x.rank())};
  const auto& [before, after] = windows.padding;
  for (int axis = 0; axis < windows.rank() && windows.ceil_mode; ++axis) {
    const auto excess = (after[axis] + windows.stride[axis] - 1 - windows.span(axis)).constant();
    if (excess && *excess < 0) continue;
    const Dim room = x.dim(2 + axis) + before[axis] + after[axis] - windows.span(axis);
    missing.after[2 + axis] = ceil_div(room, windows.stride[axis]) + 1 - pooled.dim(2 + axis);
  }
  return missing.after == missing.before ? pooled : pad(pooled, missing, empty.cast(pooled.dtype()));
}

Tensor pool_rule(Tensor input, const Shape& size, const Ints& strides, const Shape& paddings, bool ceil_mode,
                 bool exclusive, const std::string& data_format, const std::string& type, bool global,
                 bool adaptive, const std::string& algorithm, const Ints& dilations, bool drops_empty) {
  require_choice("pooling_type", type, {"max", "avg"});
  return with_channels_first(input, data_format, [&](Tensor x) {
    if (global || adaptive) {
      const Shape extents = global ? Shape(x.rank() - 2, 1) : size;
      return type == "max" ? adaptive_max_pool(x, extents) : adaptive_average_pool(x, extents);
    }
    const Windows windows = pool_windows(x, size, strides, paddings, dilations, ceil_mode, algorithm);
    const Tensor y = type == "max" ? max_pool(x, windows) : average_pool(x, windows, !exclusive);
    using Limits = std::numeric_limits<float>;
    const double empty = type == "max" ? Limits::lowest() : exclusive ? Limits::quiet_NaN() : 0;
    return drops_empty ? y : with_empty_windows(y, x, windows, literal(empty));
  });
}

/// Paddle's indices are i32 and count within one channel. In the other two orders they are i64 and count
/// within x. Adaptive and global pooling give none.
std::tuple<Tensor, std::optional<Tensor>> max_pool_with_index(Tensor x, const Shape& size,
                                                              const Ints& strides, const Shape& paddings,
                                                              bool global, bool adaptive, bool ceil_mode,
                                                              const Ints& dilations, bool drops_empty,
                                                              const std::string& order) {
  require_choice("index_order", order, {"channel", "row_major", "column_major"});
  const Tensor maxima = pool_rule(x, size, strides, paddings, ceil_mode, true, "NCHW", "max", global,
                                  adaptive, "EXPLICIT", dilations, drops_empty);
  if (global || adaptive) return {maxima, std::nullopt};
  const Windows windows = pool_windows(x, size, strides, paddings, dilations, ceil_mode);
  Tensor places = max_pool_indices(x, windows, order == "column_major");
  if (order == "channel")
    places = cast(remainder(places, element_count(subshape(x.shape(), 2, x.rank()))), DType::i32);
  return {maxima, drops_empty ? places : with_empty_windows(places, x, windows, literal(-1))};
}

Tensor local_response_rule(Tensor x, int64_t size, double alpha, double beta, double bias) {
  return local_response_norm(x, {size, alpha, beta, bias});
}

Tensor lp_pool_rule(Tensor x, double p, const Shape& size, const Ints& strides, const Shape& paddings,
                    bool ceil_mode, const Ints& dilations) {
  return lp_pool(
      x,
      pool_windows(x, size, strides, paddings, dilations, ceil_mode, paddings.empty() ? "VALID" : "EXPLICIT"),
      p);
}

}  // namespace

Tensor adaptive_average_pool(Tensor x, const Shape& extents) {
  return adaptive_pool(require_real(x), extents, true);
}
Tensor adaptive_max_pool(Tensor x, const Shape& extents) { return adaptive_pool(x, extents, false); }

Tensor max_pool(Tensor x, const Windows& windows) {
  const Reducer greatest = [](const Tensors& taps, const Ints& axes) {
    return Tensors{max_with_ties(Ties::first, taps[0], axes)};
  };
  return channels_first(pool({{x, Scalar::lowest(x.dtype())}}, windows, greatest)[0]);
}

Tensor max_pool_indices(Tensor x, const Windows& windows, bool column_major) {
  const Scalar nowhere = Scalar::highest(DType::i64);
  const Reducer first_greatest = [&](const Tensors& taps, const Ints& axes) {
    const Tensor values = taps[0];
    const Tensor wins = logical_or(equal(values, max(values, axes, keep_dims)), not_equal(values, values));
    return Tensors{max(values, axes), min(where(wins, taps[1], nowhere), axes)};
  };
  const Tensor first =
      channels_first(pool({{x, Scalar::lowest(x.dtype())}, {numbered(x.graph(), x.shape()), nowhere}},
                          windows, first_greatest)[1]);
  if (!column_major) return first;

  Shape turned = x.shape();
  Ints order = axis_run(0, x.rank());
  std::reverse(turned.begin() + 2, turned.end());
  std::reverse(order.begin() + 2, order.end());
  return gather(flatten(transpose(numbered(x.graph(), turned), order), 0, -1), first);
}

Tensor max_unpool(Tensor x, Tensor indices, const Shape& shape) {
  if (std::ssize(shape) != x.rank()) fail("the output's shape {} needs the rank of {}", shape, x.type());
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
    return channels_first(sums / counted_taps(channels_last(wide), windows, counts_padding));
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
    // No channel is further from another than there are channels.
    const auto reach = [&](int64_t half) { return size > small_window ? min(half, x.dim(1)) : half; };
    padding.before[1] = reach((size - 1) / 2);
    padding.after[1] = reach(size / 2);
    const Dim taps = padding.before[1] + 1 + padding.after[1];
    const Tensor squares = prim::window(pad(wide * wide, padding, 0), 1, x.dim(1), taps, 1, 1);
    const double factor = response.alpha / static_cast<double>(size);
    return wide * elementwise_pow(response.bias + factor * sum(squares, {2}), -response.beta);
  });
}

void add_pooling_rules(Rules& rules) {
  const Arg ceil_mode = arg("ceil_mode") = false, dilations = arg("dilations") = Ints{};
  for (const int rank : {1, 2, 3}) {
    const Arg paddings = arg("paddings") = Ints(rank), drops_empty = arg("drop_empty_windows") = false;
    const Arg global = arg("global_pooling") = false, adaptive = arg("adaptive") = false;
    rules.add(fmt::format("pool{}d", rank), pool_rule, "x", "kernel_size", arg("strides") = Ints{}, paddings,
              ceil_mode, arg("exclusive") = true, arg("data_format") = default_layouts[rank - 1],
              arg("pooling_type") = "max", global, adaptive, arg("padding_algorithm") = "EXPLICIT", dilations,
              drops_empty);
    rules.add(fmt::format("max_pool{}d_with_index", rank), max_pool_with_index, "x", "kernel_size",
              arg("strides") = Ints(rank, 1), paddings, global, adaptive, ceil_mode, dilations, drops_empty,
              arg("index_order") = "channel");
  }
  rules.add("lp_pool", lp_pool_rule, "x", "norm_type", "kernel_size", arg("strides") = Ints{},
            arg("paddings") = Ints{}, ceil_mode, dilations);
  rules.add("global_lp_pool", global_lp_pool, "x", "norm_type");
  rules.add("max_unpool", max_unpool, "x", "indices", "output_shape");
  rules.add("local_response_norm", local_response_rule, "x", "size", arg("alpha") = 1e-4, arg("beta") = 0.75,
            arg("k") = 1.0);
}

}  // namespace primfuse
