// Padding, convolution and pooling.

#include <utility>

#include "decomp/axes.h"
#include "decomp/convolution.h"
#include "decomp/elementwise.h"
#include "decomp/pooling.h"
#include "decomp/rules.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

/// ONNX lists all the amounts before, then all those after.
Padding halves(const Shape& pads) {
  return {subshape(pads, 0, pads.size() / 2), subshape(pads, pads.size() / 2, pads.size())};
}

Tensor padded(const OnnxNode& n, const Padding& padding, const TensorLike& value) {
  const std::string mode = n.choice("mode", {"constant", "edge", "reflect", "wrap"}, "constant");
  if (mode == "constant") return pad(n.input(0), padding, value);
  return pad(n.input(0), padding,
             mode == "edge"   ? Border::edge
             : mode == "wrap" ? Border::wrap
                              : Border::reflect);
}

Tensor pad_v2(const OnnxNode& n) {
  return padded(n, halves(to_shape(n.integers("pads"))), n.real("value", 0));
}

Tensor pad_v11(const OnnxNode& n) {
  const int rank = n.input(0).rank();
  Padding padding = halves(known_dims(n.input(1), "the pads"));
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
  return padded(n, padding, value ? TensorLike(*value) : 0);
}

std::string auto_pad(const OnnxNode& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}, "NOTSET");
}

/// With the padding as it is written.
Windows written_windows(const OnnxNode& n, const Ints& size) {
  const Ints ones(size.size(), 1);
  const Ints pads = n.optional_integers("pads").value_or(Ints(2 * size.size()));
  Windows windows{size, n.optional_integers("strides").value_or(ones),
                  n.optional_integers("dilations").value_or(ones), halves(to_shape(pads))};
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

Windows sliding_windows(const OnnxNode& n, const Ints& size) {
  Windows windows = written_windows(n, size);
  for (int axis = 0; axis < windows.rank() && auto_pad(n).starts_with("SAME"); ++axis) {
    const Dim extent = n.input(0).dim(2 + axis);
    const Dim last_start = (ceil_div(extent, windows.stride[axis]) - 1) * windows.stride[axis];
    share_padding(n, windows, axis, max(last_start + windows.span(axis) - extent, 0));
  }
  return windows;
}

Ints kernel_size(const OnnxNode& n) {
  if (const auto given = n.optional_integers("kernel_shape")) return *given;
  const Shape shape = n.input(1).shape();
  const auto size = shape.size() > 2 ? constant_values(subshape(shape, 2, shape.size())) : std::nullopt;
  if (!size) fail("needs weights with fixed spatial axes, got {}", n.input(1).type());
  return *size;
}

Tensor conv_v1(const OnnxNode& n) {
  return conv(n.input(0), n.input(1), n.optional_input(2), sliding_windows(n, kernel_size(n)),
              n.integer("group", 1));
}

Tensor conv_transpose_v1(const OnnxNode& n) {
  Windows windows = written_windows(n, kernel_size(n));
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
    windows.padding.after[axis] += -Dim(extra[axis]);
  }
  return conv_transpose(n.input(0), n.input(1), n.optional_input(2), windows, n.integer("group", 1));
}

/// Automatic padding fixes the number of windows, whatever the rounding.
Windows pool_windows(const OnnxNode& n) {
  Windows windows = sliding_windows(n, n.integers("kernel_shape"));
  windows.ceil_mode = n.flag("ceil_mode", false) && auto_pad(n) == "NOTSET";
  return windows;
}

Tensors max_pool_v1(const OnnxNode& n) {
  const Windows windows = pool_windows(n);
  const bool column_major = n.flag("storage_order", false);
  Tensors results = {max_pool(n.input(0), windows)};
  if (n.wants_output(1)) results.push_back(max_pool_indices(n.input(0), windows, column_major));
  return results;
}

Tensor average_pool_v1(const OnnxNode& n) {
  return average_pool(n.input(0), pool_windows(n), n.flag("count_include_pad", false));
}
Tensor lp_pool_v2(const OnnxNode& n) {
  return lp_pool(n.input(0), pool_windows(n), static_cast<double>(n.integer("p", 2)));
}

Import over_spatial_axes(const char* reduction) {
  return [reduction](const OnnxNode& n) {
    const Tensor x = n.input(0);
    if (x.rank() < 3) fail("needs a tensor of batch, channels and spatial axes, got {}", x.type());

    return call(reduction, x, arg("axis") = axis_run(2, x.rank() - 2), arg("keepdim") = true);
  };
}

}  // namespace

void add_spatial_importers(Importers& ops) {
  ops.add("Pad", since(2), inputs(1), pad_v2);
  ops.add("Pad", since(11), inputs(2, 3), pad_v11);
  ops.add("Pad", since(18), inputs(2, 4), pad_v11);
  ops.add("Conv", since(1), inputs(2, 3), conv_v1);
  ops.add("ConvTranspose", since(1), inputs(2, 3), conv_transpose_v1);
  ops.add("MaxPool", since(1), inputs(1), max_pool_v1);
  ops.add("AveragePool", since(1), inputs(1), average_pool_v1);
  ops.add("LpPool", since(2), inputs(1), lp_pool_v2);
  ops.add("GlobalAveragePool", since(1), inputs(1), over_spatial_axes("mean"));
  ops.add("GlobalMaxPool", since(1), inputs(1), over_spatial_axes("max"));
}

}  // namespace primfuse
