// Padding, convolution and pooling.

#include <algorithm>
#include <utility>

#include "decomp/axes.h"
#include "decomp/spatial/windows.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/ai_onnx/windows.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

/// ONNX lists all the amounts before, then all those after.
Padding halves(const Shape& pads) {
  return {subshape(pads, 0, pads.size() / 2), subshape(pads, pads.size() / 2, pads.size())};
}

std::string auto_pad(const OnnxNode& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}, "NOTSET");
}

/// Checked against the input, with the padding as it is written.
Windows written_windows(const OnnxNode& n, const Ints& size) {
  Windows windows = listed_windows(n, size);
  windows.check(n.input(0));
  if (auto_pad(n) == "VALID") windows.padding = {Shape(size.size()), Shape(size.size())};
  return windows;
}

/// An odd total leaves the larger half after the axis for SAME_UPPER, and otherwise before it.
void share_padding(const OnnxNode& n, Windows& windows, int axis, const Dim& total) {
  const Dim half = floor_div(total, 2);
  windows.padding.before[axis] = auto_pad(n) == "SAME_UPPER" ? half : total - half;
  windows.padding.after[axis] = total - windows.padding.before[axis];
}

/// With the padding that `auto_pad` asks for.
Windows sliding_windows(const OnnxNode& n, const Ints& size) {
  Windows windows = written_windows(n, size);
  for (int axis = 0; axis < windows.rank() && auto_pad(n).starts_with("SAME"); ++axis) {
    const Dim extent = n.input(0).dim(2 + axis);
    const Dim last_start = (ceil_div(extent, windows.stride[axis]) - 1) * windows.stride[axis];
    share_padding(n, windows, axis, max(last_start + windows.span(axis) - extent, 0));
  }
  return windows;
}

/// The amounts before and after each axis in turn.
Shape interleaved(const Padding& padding) {
  Shape amounts;
  for (size_t axis = 0; axis < padding.before.size(); ++axis)
    amounts = concatenated(amounts, {padding.before[axis], padding.after[axis]});
  return amounts;
}

/// The name of a rule for these windows, such as "conv2d" from "conv{}d". The one for three axes also takes
/// more.
std::string rule_for(const Windows& windows, std::string_view pattern) {
  return fmt::format(fmt::runtime(pattern), std::min(windows.rank(), 3));
}

Tensor padded(const OnnxNode& n, const Padding& padding, const ArgValue& value) {
  if (padding.before.size() != padding.after.size())
    fail("needs two pads for each axis of {}", n.input(0).type());
  const std::string mode = n.choice("mode", {"constant", "edge", "reflect", "wrap"}, "constant");
  return call("pad", n.input(0), interleaved(padding), value,
              mode == "edge"   ? "replicate"
              : mode == "wrap" ? "circular"
                               : mode);
}

Tensor pad_v2(const OnnxNode& n) {
  return padded(n, halves(to_shape(n.integers("pads"))), n.real("value", 0));
}

Tensor pad_v11(const OnnxNode& n) {
  const int rank = n.input(0).rank();
  Padding padding = halves(dims_in(n.input(1), "the pads", -max_extent));
  if (const auto axes = known_integers(n.optional_input(3), "the axes")) {
    if (padding.before.size() != axes->size() || padding.after.size() != axes->size())
      fail("needs two pads for each of the axes [{}]", joined(*axes));
    const Padding listed = std::exchange(padding, {Shape(rank), Shape(rank)});
    for (size_t i = 0; i < axes->size(); ++i) {
      const int axis = resolve_axis((*axes)[i], rank);
      padding.before[axis] = listed.before[i];
      padding.after[axis] = listed.after[i];
    }
  }
  const auto value = n.optional_input(2);
  return padded(n, padding, value ? ArgValue(*value) : 0);
}

Tensor center_crop_pad_v18(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Shape extents = dims_in(n.input(1), "the shape");
  const Ints axes = n.optional_integers("axes").value_or(axis_run(0, x.rank()));
  if (extents.size() != axes.size())
    fail("needs an extent for each of the axes [{}], got {}", joined(axes), extents);
  Shape shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) shape[resolve_axis(axes[i], x.rank())] = extents[i];
  return call("crop_or_pad", x, shape, arg("centered") = true);
}

Tensor col2im_v18(const OnnxNode& n) {
  const Windows windows = listed_windows(n, known_integers(n.input(2), "the block's shape"));
  return call("fold", n.input(0), dims_in(n.input(1), "the image's shape"), windows.size, windows.stride,
              concatenated(windows.padding.before, windows.padding.after), windows.dilation);
}

Tensor conv_v1(const OnnxNode& n) { return convolved(n, n.input(0), n.input(1), n.optional_input(2)); }

Tensor conv_transpose_v1(const OnnxNode& n) {
  Windows windows = written_windows(n, kernel_size(n, n.input(1)));
  const size_t rank = windows.rank();
  const Ints extra = n.optional_integers("output_padding").value_or(Ints(rank));
  const auto wanted = n.optional_integers("output_shape");
  if (extra.size() != rank || (wanted && wanted->size() != rank))
    fail("needs an output_padding and output_shape of {} entries", rank);
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const Dim scaled = n.input(0).dim(2 + axis) * windows.stride[axis];
    const Dim whole = scaled - windows.stride[axis] + windows.span(axis) + extra[axis];
    if (wanted || auto_pad(n).starts_with("SAME"))
      share_padding(n, windows, axis, whole - (wanted ? Dim((*wanted)[axis]) : scaled));
  }
  return call(rule_for(windows, "conv{}d_transpose"), n.input(0), n.input(1), windows.stride,
              paddings_of(windows), extra, arg("groups") = n.integer("group", 1),
              arg("dilations") = windows.dilation, arg("bias") = n.optional_input(2));
}

/// Automatic padding fixes the number of windows, whatever the rounding.
Windows pool_windows(const OnnxNode& n) {
  Windows windows = sliding_windows(n, n.integers("kernel_shape"));
  windows.ceil_mode = n.flag("ceil_mode", false) && auto_pad(n) == "NOTSET";
  return windows;
}

/// Calls a pool with these arguments after those of its windows.
template <typename... Extra>
Graph::Results pooled(const OnnxNode& n, std::string_view pattern, const Extra&... extra) {
  const Windows windows = pool_windows(n);
  const bool dilates = windows.dilation != Ints(windows.rank(), 1);
  return call_all(rule_for(windows, pattern), n.input(0), windows.size, windows.stride, paddings_of(windows),
                  arg("ceil_mode") = windows.ceil_mode, arg("drop_empty_windows") = windows.ceil_mode,
                  arg("dilations") = dilates ? windows.dilation : Ints{}, extra...);
}

Graph::Results max_pool_v1(const OnnxNode& n) {
  const char* order = n.flag("storage_order", false) ? "column_major" : "row_major";
  return n.wants_output(1) ? pooled(n, "max_pool{}d_with_index", arg("index_order") = order)
                           : pooled(n, "pool{}d");
}

Graph::Results average_pool_v1(const OnnxNode& n) {
  return pooled(n, "pool{}d", arg("pooling_type") = "avg",
                arg("exclusive") = !n.flag("count_include_pad", false));
}

Tensor lp_pool_v2(const OnnxNode& n) {
  const Windows windows = pool_windows(n);
  return call("lp_pool", n.input(0), n.integer("p", 2), windows.size, windows.stride, paddings_of(windows),
              windows.ceil_mode, windows.dilation);
}

/// The indices count the elements of the result, whose shape may be given in place of the windows' own.
Tensor max_unpool_v9(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Windows windows = listed_windows(n, n.integers("kernel_shape"));
  if (const auto shape = n.optional_input(2))
    return call("max_unpool", x, n.input(1), dims_in(*shape, "the output's shape"));
  windows.check(x);
  Shape shape = x.shape();
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const Dim whole = (shape[2 + axis] - 1) * windows.stride[axis] + windows.span(axis);
    shape[2 + axis] = whole - windows.padding.before[axis] - windows.padding.after[axis];
  }
  return call("max_unpool", x, n.input(1), shape);
}

Tensor global_lp_pool_v2(const OnnxNode& n) { return call("global_lp_pool", n.input(0), n.integer("p", 2)); }

Tensor lrn_v1(const OnnxNode& n) {
  return call("local_response_norm", n.input(0), n.integer("size"), n.real("alpha", 1e-4),
              n.real("beta", 0.75), n.real("bias", 1));
}

Import over_spatial_axes(const char* reduction) {
  return [reduction](const OnnxNode& n) {
    const Tensor x = n.input(0);
    if (x.rank() < 3) fail("needs a tensor of batch, channels and spatial axes, got {}", x.type());
    return call(reduction, x, arg("axis") = axis_run(2, x.rank() - 2), arg("keepdim") = true);
  };
}

}  // namespace

Ints kernel_size(const OnnxNode& n, Tensor weights) {
  const Ints size = window_size(weights);
  if (const Ints given = n.optional_integers("kernel_shape").value_or(size); given != size)
    fail("cannot convolve {} with {} in windows of [{}]", n.input(0).type(), weights.type(), joined(given));
  return size;
}

Windows listed_windows(const OnnxNode& n, const Ints& size) {
  const Ints ones(size.size(), 1);
  const Ints pads = n.optional_integers("pads").value_or(Ints(2 * size.size()));
  return {size, n.optional_integers("strides").value_or(ones),
          n.optional_integers("dilations").value_or(ones), halves(to_shape(pads))};
}

Shape paddings_of(const Windows& windows) {
  return windows.padding.before == windows.padding.after ? windows.padding.before
                                                         : interleaved(windows.padding);
}

Tensor convolved(const OnnxNode& n, Tensor x, Tensor weights, std::optional<Tensor> bias) {
  const Windows windows = sliding_windows(n, kernel_size(n, weights));
  return call(rule_for(windows, "conv{}d"), x, weights, windows.stride, paddings_of(windows),
              arg("dilations") = windows.dilation, arg("groups") = n.integer("group", 1), arg("bias") = bias);
}

void add_spatial_importers(Importers& ops) {
  ops.add("Pad", since(2), inputs(1), pad_v2);
  ops.add("Pad", since(11), inputs(2, 3), pad_v11);
  ops.add("Pad", since(18), inputs(2, 4), pad_v11);
  ops.add("CenterCropPad", since(18), inputs(2), center_crop_pad_v18);
  ops.add("Col2Im", since(18), inputs(3), col2im_v18);
  ops.add("Conv", since(1), inputs(2, 3), conv_v1);
  ops.add("ConvTranspose", since(1), inputs(2, 3), conv_transpose_v1);
  ops.add("MaxPool", since(1), inputs(1), max_pool_v1);
  ops.add("AveragePool", since(1), inputs(1), average_pool_v1);
  ops.add("LpPool", since(2), inputs(1), lp_pool_v2);
  ops.add("LRN", since(1), inputs(1), lrn_v1);
  ops.add("GlobalLpPool", since(2), inputs(1), global_lp_pool_v2);
  ops.add("GlobalAveragePool", since(1), inputs(1), over_spatial_axes("mean"));
  ops.add("GlobalMaxPool", since(1), inputs(1), over_spatial_axes("max"));
  ops.add("MaxUnpool", since(9), inputs(2, 3), max_unpool_v9);
}

}  // namespace primfuse
