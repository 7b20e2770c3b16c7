// Convolution, pooling and the shuffles of pixels and channels.

#include <limits>

#include "decomp/ops.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/spatial/convolution.h"
#include "decomp/spatial/pooling.h"
#include "frontends/paddle/ops/layout.h"

namespace primfuse::paddle {
namespace {

/// `paddings` has one amount for each spatial axis, or one for each of its sides in turn. SAME drops the
/// dilation.
Windows windows_of(Tensor x, const Ints& size, const Ints& strides, const Ints& dilations,
                   const Ints& paddings, const std::string& algorithm) {
  require_choice("padding_algorithm", algorithm, {"EXPLICIT", "SAME", "VALID"});
  const size_t rank = size.size();
  Windows windows{size, strides, algorithm == "SAME" ? Ints(rank, 1) : dilations, {Shape(rank), Shape(rank)}};
  windows.check(x);
  if (algorithm == "EXPLICIT" && paddings.size() != rank && paddings.size() != 2 * rank)
    fail("needs {} or {} paddings, got [{}]", rank, 2 * rank, joined(paddings));
  auto& [before, after] = windows.padding;
  for (size_t axis = 0; axis < rank && algorithm != "VALID"; ++axis) {
    if (algorithm == "EXPLICIT") {
      const size_t sides = paddings.size() / rank;
      before[axis] = paddings[sides * axis];
      after[axis] = paddings[sides * axis + sides - 1];
      continue;
    }
    const Dim extent = x.shape()[2 + axis];
    const Dim total = max((ceil_div(extent, strides[axis]) - 1) * strides[axis] + size[axis] - extent, 0);
    before[axis] = floor_div(total, 2);
    after[axis] = total - before[axis];
  }
  return windows;
}

Tensor conv_op(Tensor input, Tensor filter, const Ints& strides, const Ints& paddings,
               const std::string& algorithm, const Ints& dilations, int64_t groups,
               const std::string& data_format) {
  return with_channels_first(input, data_format, [&](Tensor x) {
    return conv(x, filter, {}, windows_of(x, window_size(filter), strides, dilations, paddings, algorithm),
                groups);
  });
}

Tensor conv_transpose_op(Tensor input, Tensor filter, const Shape& output_size, const Ints& strides,
                         const Ints& paddings, const Ints& output_padding, const std::string& algorithm,
                         int64_t groups, const Ints& dilations, const std::string& data_format) {
  return with_channels_first(input, data_format, [&](Tensor x) {
    Windows windows = windows_of(x, window_size(filter), strides, dilations, paddings, algorithm);
    for (const size_t count : {output_size.size(), output_padding.size()}) {
      if (count != 0 && count != strides.size())
        fail("needs {} output sizes or paddings, got {}", strides.size(), count);
    }
    auto& [before, after] = windows.padding;
    for (int axis = 0; axis < windows.rank(); ++axis) {
      if (!output_size.empty()) {
        after[axis] =
            (x.dim(2 + axis) - 1) * strides[axis] + windows.span(axis) - before[axis] - output_size[axis];
      } else if (!output_padding.empty()) {
        after[axis] += -Dim(output_padding[axis]);
      }
    }
    return conv_transpose(x, filter, {}, windows, groups);
  });
}

Windows pool_windows(Tensor x, const Shape& size, const Ints& strides, const Ints& paddings, bool ceil_mode,
                     const std::string& algorithm) {
  if (!constant_values(size)) fail("needs a window of a fixed size, got {}; pin the dims with --dim", size);
  Windows windows = windows_of(x, *constant_values(size), strides, Ints(size.size(), 1), paddings, algorithm);
  windows.ceil_mode = ceil_mode;
  return windows;
}

/// With `ceil_mode`, Paddle keeps a last window that starts beyond the input. Its result is `empty`.
Tensor with_empty_windows(Tensor pooled, Tensor x, const Windows& windows, Scalar empty) {
  Padding missing{Shape(x.rank()), Shape(x.rank())};
  const auto& [before, after] = windows.padding;
  for (int axis = 0; axis < windows.rank() && windows.ceil_mode; ++axis) {
    const auto overhang = (after[axis] + windows.stride[axis] - 1).constant();
    if (overhang && *overhang < windows.size[axis]) continue;
    const Dim room = x.dim(2 + axis) + before[axis] + after[axis] - windows.size[axis];
    missing.after[2 + axis] = ceil_div(room, windows.stride[axis]) + 1 - pooled.dim(2 + axis);
  }
  return missing.after == missing.before ? pooled : pad(pooled, missing, empty.cast(pooled.dtype()));
}

Tensor pool(Tensor input, const Shape& size, const Ints& strides, const Ints& paddings, bool ceil_mode,
            bool exclusive, const std::string& data_format, const std::string& type, bool global,
            bool adaptive, const std::string& algorithm) {
  require_choice("pooling_type", type, {"max", "avg"});
  return with_channels_first(input, data_format, [&](Tensor x) {
    if (global || adaptive) {
      const Shape extents = global ? Shape(x.rank() - 2, 1) : size;
      return type == "max" ? adaptive_max_pool(x, extents) : adaptive_average_pool(x, extents);
    }
    const Windows windows = pool_windows(x, size, strides, paddings, ceil_mode, algorithm);
    if (type == "max") {
      return with_empty_windows(max_pool(x, windows), x, windows,
                                literal(std::numeric_limits<float>::lowest()));
    }
    return with_empty_windows(average_pool(x, windows, !exclusive), x, windows,
                              literal(exclusive ? std::numeric_limits<double>::quiet_NaN() : 0));
  });
}

/// The indices count within one channel. Adaptive max pooling is saved as this op too, and gives none here.
Graph::Results max_pool_with_index(Tensor x, const Shape& size, const Ints& strides, const Ints& paddings,
                                   bool global, bool adaptive, bool ceil_mode) {
  const Tensor maxima =
      pool(x, size, strides, paddings, ceil_mode, true, "NCHW", "max", global, adaptive, "EXPLICIT");
  if (global || adaptive) return {maxima, std::nullopt};
  const Windows windows = pool_windows(x, size, strides, paddings, ceil_mode, "EXPLICIT");
  const Tensor places =
      remainder(max_pool_indices(x, windows, false), element_count(subshape(x.shape(), 2, x.rank())));
  return {maxima, with_empty_windows(cast(places, DType::i32), x, windows, literal(-1))};
}

/// From [n, c, h, w] to [n, c * taps, positions]. The paddings are top, left, bottom and right.
Tensor unfold(Tensor x, const Ints& size, const Ints& strides, const Shape& paddings, const Ints& dilations) {
  if (x.rank() != 4 || paddings.size() != 4)
    fail("needs an image and 4 paddings, got {} and {}", x.type(), paddings);
  const Windows windows{size, strides, dilations, {subshape(paddings, 0, 2), subshape(paddings, 2, 4)}};
  windows.check(x);
  const Scalar zero = literal(0).cast(x.dtype());
  const Tensor taps = transpose(patches(channels_last(x), windows, zero, zero), {0, 5, 3, 4, 1, 2});
  return flatten(flatten(taps, 4, 5), 1, 3);
}

Tensor pixel_shuffle(Tensor input, int64_t factor, const std::string& data_format) {
  return with_channels_first(input, data_format,
                             [&](Tensor x) { return depth_to_space(x, factor, DepthOrder::channel_major); });
}

Tensor channel_shuffle(Tensor input, const Dim& groups, const std::string& data_format) {
  return with_channels_first(
      input, data_format, [&](Tensor x) { return flatten(move_axis(split_axis(x, 1, groups), 1, 2), 1, 2); });
}

Tensor pixel_unshuffle(Tensor input, int64_t factor, const std::string& data_format) {
  return with_channels_first(input, data_format,
                             [&](Tensor x) { return space_to_depth(x, factor, DepthOrder::channel_major); });
}

}  // namespace

void add_spatial_ops(Rules& ops) {
  for (const char* name : {"conv2d", "conv3d", "depthwise_conv2d"}) {
    ops.add(name, conv_op, "input", "filter", "strides", "paddings", "padding_algorithm", "dilations",
            "groups", "data_format");
    ops.add(fmt::format("{}_transpose", name), conv_transpose_op, "x", "filter", "output_size", "strides",
            "paddings", "output_padding", "padding_algorithm", "groups", "dilations", "data_format");
  }
  for (const char* name : {"pool2d", "pool3d"}) {
    ops.add(name, pool, "x", "kernel_size", "strides", "paddings", "ceil_mode", "exclusive", "data_format",
            "pooling_type", "global_pooling", "adaptive", "padding_algorithm");
    ops.add(fmt::format("max_{}_with_index", name), max_pool_with_index, "x", "kernel_size", "strides",
            "paddings", "global_pooling", "adaptive", arg("ceil_mode") = false);
  }
  ops.add("unfold", unfold, "x", "kernel_sizes", "strides", "paddings", "dilations");
  ops.add("pixel_shuffle", pixel_shuffle, "x", "upscale_factor", "data_format");
  ops.add("pixel_unshuffle", pixel_unshuffle, "x", "downscale_factor", "data_format");
  ops.add("channel_shuffle", channel_shuffle, "x", "groups", "data_format");
}

}  // namespace primfuse::paddle
