#include "frontends/onnx/ops/window_attributes.h"

namespace primfuse {

Padding halves(const Shape& pads) {
  return {subshape(pads, 0, pads.size() / 2), subshape(pads, pads.size() / 2, pads.size())};
}

std::string auto_pad(const OnnxNode& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}, "NOTSET");
}

Windows listed_windows(const OnnxNode& n, const Ints& size) {
  const Ints ones(size.size(), 1);
  const Ints pads = n.optional_integers("pads").value_or(Ints(2 * size.size()));
  return {size, n.optional_integers("strides").value_or(ones),
          n.optional_integers("dilations").value_or(ones), halves(to_shape(pads))};
}

Windows written_windows(const OnnxNode& n, const Ints& size) {
  Windows windows = listed_windows(n, size);
  windows.check(n.input(0));
  if (auto_pad(n) == "VALID") windows.padding = {Shape(size.size()), Shape(size.size())};
  return windows;
}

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

Ints kernel_size(const OnnxNode& n, Tensor weights) {
  if (const auto given = n.optional_integers("kernel_shape")) return *given;
  return window_size(weights);
}

}  // namespace primfuse
