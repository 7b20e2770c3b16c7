#include "decomp/spatial/windows.h"

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing/positions.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Shape around_spatial(const Shape& amounts) { return concatenated(concatenated(Shape{0}, amounts), Shape{0}); }

Padding before_then_after(const Shape& amounts) {
  return {subshape(amounts, 0, amounts.size() / 2), subshape(amounts, amounts.size() / 2, amounts.size())};
}

// The paddings of these two are top, left, bottom and right.

Tensor unfold_rule(Tensor x, const Ints& size, const Ints& strides, const Shape& paddings,
                   const Ints& dilations) {
  return unfold(x, {size, strides, dilations, before_then_after(paddings)});
}

Tensor fold_rule(Tensor x, const Shape& image, const Ints& size, const Ints& strides, const Shape& paddings,
                 const Ints& dilations) {
  return overlap_add(x, image, {size, strides, dilations, before_then_after(paddings)});
}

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

// Each pixel gathers from the few windows that can reach it, so no two threads write to one place.
Tensor overlap_add(Tensor columns, const Shape& image, const Windows& windows) {
  if (columns.rank() != 3) fail("needs the axes [batch, channels * taps, positions], got {}", columns.type());
  Graph& graph = columns.graph();
  windows.check(full(graph, concatenated({1, 1}, image), 0, columns.dtype()));
  const int rank = windows.rank();

  // These three have the axes [windows that reach a pixel..., image...].
  Tensor tap = full(graph, {}, 0, DType::i64);
  Tensor position = tap;
  Tensor covers = full(graph, {}, true, DType::boolean);
  Dim positions = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = windows.stride[axis], dilation = windows.dilation[axis];
    const Dim before = windows.padding.before[axis], span = windows.span(axis);
    const Dim extent = before + image[axis] + windows.padding.after[axis];
    graph.constraints().require_at_most(span, extent, "a window that spans {} does not fit in {}", span,
                                        extent);
    const Dim count = floor_div(extent - span, stride) + 1;

    const Tensor pixel = along_axis(arange(graph, before, before + image[axis]), rank + axis, 2 * rank);
    const Tensor window =
        pixel / stride - along_axis(arange(graph, 0, ceil_div(span, stride)), axis, 2 * rank);
    const Tensor within = pixel - window * stride;
    const Tensor exists = logical_and(greater_equal(window, 0), less_than(window, count));
    const Tensor on_tap = logical_and(less_than(within, span), equal(truncated_mod(within, dilation), 0));
    covers = logical_and(covers, logical_and(exists, on_tap));
    tap = tap * windows.size[axis] + within / dilation;
    position = position * count + window;
    positions *= count;
  }

  const Dim taps = element_count(to_shape(windows.size));
  const Dim channels = floor_div(columns.dim(1), taps);
  graph.constraints().require_equal(columns.dim(1), channels * taps,
                                    "axis 1 of {} must be a multiple of the {} taps", columns.type(), taps);
  graph.constraints().require_equal(columns.dim(2), positions, "an image of {} has {} windows, got {}", image,
                                    positions, columns.type());
  const Tensor planes = prim::reshape(columns, {columns.dim(0), channels, taps * positions});
  return sum(gather_or_zero(planes, tap * positions + position, covers, 2), axis_run(2, rank));
}

Tensor unfold(Tensor x, const Windows& windows) {
  windows.check(require_rank(x, 4, "the image"));
  const Scalar zero = Scalar::integer(0, x.dtype());
  const Tensor taps = transpose(patches(channels_last(x), windows, zero, zero), {0, 5, 3, 4, 1, 2});
  return flatten(flatten(taps, 4, 5), 1, 3);
}

Tensor with_channels_first(Tensor x, const std::string& data_format,
                           const std::function<Tensor(Tensor)>& compute) {
  if (x.rank() < 3) fail("needs a tensor of batch, channels and spatial axes, got {}", x.type());
  return has_channels_last(data_format) ? channels_last(compute(channels_first(x))) : compute(x);
}

Windows windows_of(Tensor x, const Ints& size, const Ints& strides, const Ints& dilations,
                   const Shape& paddings, const std::string& algorithm) {
  require_choice("padding_algorithm", algorithm, {"EXPLICIT", "SAME", "VALID"});
  const size_t rank = size.size();
  Windows windows{size, strides, algorithm == "SAME" ? Ints(rank, 1) : dilations, {Shape(rank), Shape(rank)}};
  windows.check(x);
  if (algorithm == "EXPLICIT" && paddings.size() != rank && paddings.size() != 2 * rank)
    fail("needs {} or {} paddings, got {}", rank, 2 * rank, paddings);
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

void add_window_rules(Rules& rules) {
  const Ints ones = {1, 1}, zeros = {0, 0, 0, 0};
  rules.add("unfold", unfold_rule, "x", "kernel_sizes", arg("strides") = ones, arg("paddings") = zeros,
            arg("dilations") = ones);
  rules.add("fold", fold_rule, "x", "output_sizes", "kernel_sizes", arg("strides") = ones,
            arg("paddings") = zeros, arg("dilations") = ones);
}

}  // namespace primfuse
