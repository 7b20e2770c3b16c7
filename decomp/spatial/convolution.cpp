#include <map>
#include <numeric>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "decomp/spatial/windows.h"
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

void require_channels(Tensor x, Tensor weights, const Dim& channels, int64_t groups) {
  x.graph().constraints().require_equal(x.dim(1), channels, "cannot convolve {} with {} in {} groups",
                                        x.type(), weights.type(), groups);
}

/// From patches [batch, positions..., taps..., channels] to [batch, positions..., outputs].
Tensor weigh(Tensor taken, Tensor weights, const Windows& windows, int64_t groups) {
  const int rank = windows.rank();
  const Tensor grouped = split_groups(taken, taken.rank() - 1, groups);
  const Tensor b = move_axis(move_axis(split_groups(weights, 0, groups), 2, -1), 1, -1);
  // With one channel and a few outputs a group there is no dot worth tiling: the vectors run across the
  // groups.
  if (weights.dim(1) == 1 && provably_at_most(weights.dim(0), groups * (groups > 1 ? 4 : 1))) {
    const Tensor taps = move_axis(squeeze(b, {-2}), 0, rank);
    return flatten(sum(grouped * taps, tap_axes(windows)), -2, -1);
  }
  return flatten(move_axis(prim::dot(move_axis(grouped, -2, 0), b, 1, rank + 1), 0, rank + 1), -2, -1);
}

/// Channels are last in x and in the result.
Tensor convolve(Tensor x, Tensor weights, const Windows& windows, int64_t groups) {
  const Scalar zero = Scalar::integer(0, x.dtype());
  return weigh(patches(x, windows, zero, zero), weights, windows, groups);
}

Tensor with_bias(Tensor y, const std::optional<Tensor>& bias) {
  return channels_first(bias ? y + prim::reshape(widened(*bias), {y.dim(-1)}) : y);
}

/// Adds zeros at the end of one axis.
Tensor extended(Tensor x, int axis, const Dim& amount) {
  Padding padding{Shape(x.rank()), Shape(x.rank())};
  padding.after[axis] = amount;
  return pad(x, padding, 0);
}

/// Replaces the last axis, of taps, by (phase, taps): those that reach each of `stride` neighbouring outputs.
Tensor by_phase(Tensor weights, int64_t stride) {
  const int axis = weights.rank() - 1;
  const Dim taps = ceil_div(weights.dim(-1), stride);
  const Tensor whole = extended(weights, axis, taps * stride - weights.dim(-1));
  return move_axis(flip(split_axis(whole, axis, taps), {axis}), -1, axis);
}

/// From x, with its channels last and padded for all taps, and filters [groups, phases..., outputs, inputs,
/// taps...] to [batch, positions..., groups, phases..., outputs]. Along the axes from `axis` on, the phases
/// beyond the first `full` ones lack the first tap, and must not read it: 0 times infinity is NaN.
Tensor convolve_phases(Tensor x, Tensor filters, Windows windows, const Ints& full, int axis) {
  const int rank = windows.rank();
  if (axis == rank) {
    const Tensor y = convolve(x, flatten(filters, 0, rank + 1), windows, *filters.dim(0).constant());
    return prim::reshape(
        y, concatenated(subshape(y.shape(), 0, rank + 1), subshape(filters.shape(), 0, rank + 2)));
  }
  const Dim phases = filters.dim(1 + axis);
  if (phases == full[axis]) return convolve_phases(x, filters, windows, full, axis + 1);
  const Tensor first =
      convolve_phases(x, slice(filters, {1 + axis}, {0}, {full[axis]}), windows, full, axis + 1);
  const int phase_axis = rank + 2 + axis;
  windows.size[axis] -= 1;
  if (windows.size[axis] == 0) return extended(first, phase_axis, phases - full[axis]);
  const Tensor shorter = slice(filters, {1 + axis, rank + 3 + axis}, {full[axis], 1}, {phases, max_extent});
  const Tensor later = slice(x, {1 + axis}, {1}, {max_extent});
  return concat({first, convolve_phases(later, shorter, windows, full, axis + 1)}, phase_axis);
}

/// Applies the padding along these spatial axes of `y`, the whole transposed convolution of x.
Tensor trimmed(Tensor y, Tensor x, const Windows& windows, const Axes& axes) {
  Padding crop{Shape(y.rank()), Shape(y.rank())};
  for (const int axis : axes) {
    const Dim whole = (x.dim(1 + axis) - 1) * windows.stride[axis] + windows.span(axis);
    crop.before[1 + axis] = -windows.padding.before[axis];
    crop.after[1 + axis] = whole - windows.padding.after[axis] - y.dim(1 + axis);
  }
  return pad(y, crop, 0);
}

// Each of the `stride` phases of the output is a plain convolution of x with some of the taps. The phases are
// computed as further channels and then interleaved, so no work is spent on zeros between x's elements.
Tensor transpose_in_phases(Tensor x, Tensor weights, const Windows& windows, int64_t groups) {
  const int rank = windows.rank();
  Windows dense = windows;
  dense.padding = {Shape(rank), Shape(rank)};
  Shape border(rank + 2);
  Ints full_phases;
  Tensor filters = move_axis(split_groups(weights, 0, groups), 1, 2);
  for (int axis = 0; axis < rank; ++axis) {
    filters = move_axis(by_phase(move_axis(filters, 3 + axis, -1), windows.stride[axis]), -2, 1 + axis);
    dense.size[axis] = *filters.dim(-1).constant();
    dense.stride[axis] = 1;
    border[1 + axis] = dense.span(axis) - 1;
    full_phases.push_back((windows.size[axis] - 1) % windows.stride[axis] + 1);
  }
  Tensor y = convolve_phases(pad(x, {border, border}, 0), filters, dense, full_phases, 0);
  y = flatten(move_axis(y, rank + 1, -2), -2, -1);
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (const int axis : axes) y = flatten(move_axis(y, rank + 1, 2 + axis), 1 + axis, 2 + axis);
  return trimmed(y, x, windows, axes);
}

/// Channels are last in x and in the result. Along an axis with both a stride and a dilation, the taps that
/// reach one phase are a transposed convolution of their own, without the stride. Zeros between the taps
/// would meet infinities.
Tensor convolve_transposed(Tensor x, Tensor weights, const Windows& windows, int64_t groups) {
  int axis = 0;
  while (axis < windows.rank() && (windows.stride[axis] == 1 || windows.dilation[axis] == 1)) ++axis;
  if (axis == windows.rank()) return transpose_in_phases(x, weights, windows, groups);

  const int64_t stride = windows.stride[axis];
  const int64_t dilation = windows.dilation[axis];
  const int64_t period = stride / std::gcd(stride, dilation);
  const Dim length = x.dim(1 + axis) + floor_div(windows.span(axis) - 1, stride);
  std::map<int64_t, Tensor> phases;
  for (int64_t first = 0; first < std::min(period, windows.size[axis]); ++first) {
    const Tensor taps = slice(weights, {2 + axis}, {first}, {max_extent}, {period});
    Windows own = windows;
    own.size[axis] = *taps.dim(2 + axis).constant();
    own.stride[axis] = 1;
    own.dilation[axis] = dilation * period / stride;
    own.padding.before[axis] = -(first * dilation / stride);
    own.padding.after[axis] = x.dim(1 + axis) - 1 + own.span(axis) - own.padding.before[axis] - length;
    phases.emplace(first * dilation % stride,
                   unsqueeze(convolve_transposed(x, taps, own, groups), {2 + axis}));
  }
  Tensors pieces;
  for (auto phase = phases.begin(); phase != phases.end(); ++phase) {
    const int64_t next = std::next(phase) == phases.end() ? stride : std::next(phase)->first;
    pieces.push_back(extended(phase->second, 2 + axis, next - phase->first - 1));
  }
  return trimmed(flatten(concat(pieces, 2 + axis), 1 + axis, 2 + axis), x, windows, {axis});
}

Tensor conv_rule(Tensor input, Tensor filter, const Ints& strides, const Shape& paddings,
                 const std::string& algorithm, const Ints& dilations, int64_t groups,
                 const std::string& data_format, std::optional<Tensor> bias) {
  return with_channels_first(input, data_format, [&](Tensor x) {
    return conv(x, filter, bias, windows_of(x, window_size(filter), strides, dilations, paddings, algorithm),
                groups);
  });
}

Tensor conv_transpose_rule(Tensor input, Tensor filter, const Ints& strides, const Shape& paddings,
                           const Ints& output_padding, const Shape& output_size, const std::string& algorithm,
                           int64_t groups, const Ints& dilations, const std::string& data_format,
                           std::optional<Tensor> bias) {
  return with_channels_first(input, data_format, [&](Tensor x) {
    Windows windows = windows_of(x, window_size(filter), strides, dilations, paddings, algorithm);
    for (const size_t count : {output_size.size(), output_padding.size()}) {
      if (count != 0 && count != strides.size())
        fail("needs {} output sizes or paddings, got {}", strides.size(), count);
    }
    auto& [before, after] = windows.padding;
    for (int axis = 0; axis < windows.rank(); ++axis) {
      const Dim least =
          (x.dim(2 + axis) - 1) * strides[axis] + windows.span(axis) - before[axis] - after[axis];
      Dim extra = output_padding.empty() ? 0 : output_padding[axis];
      Constraints& shapes = x.graph().constraints();
      if (!output_size.empty()) {
        // A stride maps several sizes to one, and output_size chooses among those.
        extra = output_size[axis] - least;
        const Dim most = least + std::max(strides[axis], windows.dilation[axis]) - 1;
        shapes.require_at_most(output_size[axis], most, "output_size may be {} at most, got {}", most,
                               output_size[axis]);
      }
      shapes.require_at_most(0, extra, "the output needs an extent of {} at least, got {}", least,
                             least + extra);
      after[axis] += -extra;
    }
    return conv_transpose(x, filter, bias, windows, groups);
  });
}

}  // namespace

Tensor conv(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows, int64_t groups) {
  check_operands(x, weights, windows, groups);
  require_channels(x, weights, weights.dim(1) * groups, groups);
  return in_f32(x, [&](Tensor wide) {
    return with_bias(convolve(channels_last(wide), widened(weights), windows, groups), bias);
  });
}

Tensor conv_transpose(Tensor x, Tensor weights, std::optional<Tensor> bias, const Windows& windows,
                      int64_t groups) {
  check_operands(x, weights, windows, groups);
  require_channels(x, weights, weights.dim(0), groups);
  return in_f32(x, [&](Tensor wide) {
    return with_bias(convolve_transposed(channels_last(wide), widened(weights), windows, groups), bias);
  });
}

void add_convolution_rules(Rules& rules) {
  for (const auto& [name, rank] :
       {std::pair{"conv1d", 1}, {"conv2d", 2}, {"depthwise_conv2d", 2}, {"conv3d", 3}}) {
    const Arg strides = arg("strides") = Ints(rank, 1), paddings = arg("paddings") = Ints(rank);
    const Arg dilations = arg("dilations") = Ints(rank, 1), groups = arg("groups") = 1;
    const Arg algorithm = arg("padding_algorithm") = "EXPLICIT";
    const Arg layout = arg("data_format") = default_layouts[rank - 1];
    rules.add(name, conv_rule, "input", "filter", strides, paddings, algorithm, dilations, groups, layout,
              "bias");
    rules.add(fmt::format("{}_transpose", name), conv_transpose_rule, "x", "filter", strides, paddings,
              arg("output_padding") = Ints{}, arg("output_size") = Ints{}, algorithm, groups, dilations,
              layout, "bias");
  }
}

}  // namespace primfuse
