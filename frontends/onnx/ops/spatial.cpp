// Padding, convolution and pooling.

#include <utility>

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/rules.h"
#include "decomp/spatial/convolution.h"
#include "decomp/spatial/overlap_add.h"
#include "decomp/spatial/pooling.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"
#include "frontends/onnx/ops/window_attributes.h"

namespace primfuse {
namespace {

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

Tensor center_crop_pad_v18(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Shape extents = known_dims(n.input(1), "the shape");
  const Ints axes = n.optional_integers("axes").value_or(axis_run(0, x.rank()));
  if (extents.size() != axes.size())
    fail("needs an extent for each of the axes [{}], got {}", joined(axes), extents);
  Shape shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) shape[resolve_axis(axes[i], x.rank())] = extents[i];
  return crop_or_pad(x, shape, Anchor::centre);
}

Tensor col2im_v18(const OnnxNode& n) {
  return overlap_add(n.input(0), known_dims(n.input(1), "the image's shape"),
                     listed_windows(n, known_integers(n.input(2), "the block's shape")));
}

Tensor conv_v1(const OnnxNode& n) {
  return conv(n.input(0), n.input(1), n.optional_input(2), sliding_windows(n, kernel_size(n, n.input(1))),
              n.integer("group", 1));
}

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

Tensor global_lp_pool_v2(const OnnxNode& n) {
  return global_lp_pool(n.input(0), static_cast<double>(n.integer("p", 2)));
}

Tensor lrn_v1(const OnnxNode& n) {
  return local_response_norm(
      n.input(0), {n.integer("size"), n.real("alpha", 1e-4), n.real("beta", 0.75), n.real("bias", 1)});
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
}

}  // namespace primfuse
