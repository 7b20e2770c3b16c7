// Ops that read images between their pixels.

#include "decomp/axes.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/ai_onnx/windows.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

Tensor sampled(const OnnxNode& n, const std::string& mode) {
  return call("grid_sample", n.input(0), n.input(1), mode,
              n.choice("padding_mode", {"zeros", "border", "reflection"}, "zeros"),
              n.flag("align_corners", false));
}

Tensor grid_sample_v16(const OnnxNode& n) {
  return sampled(n, n.choice("mode", {"bilinear", "nearest", "bicubic"}, "bilinear"));
}

Tensor grid_sample_v20(const OnnxNode& n) {
  const std::string mode = n.choice("mode", {"linear", "nearest", "cubic"}, "linear");
  return sampled(n, mode == "nearest" ? mode : "bi" + mode);
}

Tensor affine_grid_v20(const OnnxNode& n) {
  const Tensor matrices = n.input(0);
  const Shape size = dims_in(n.input(1), "the size");
  const Tensor grid = call("affine_grid", matrices, size, n.flag("align_corners", false));
  n.graph().constraints().require_equal(matrices.dim(0), size[0], "{} and the size {} differ in batch",
                                        matrices.type(), size);
  return grid;
}

Tensor deform_conv_v19(const OnnxNode& n) {
  const Windows windows = listed_windows(n, kernel_size(n, n.input(1)));
  windows.check(n.input(0));
  return call("deformable_conv", n.input(0), n.input(2), n.input(1), n.optional_input(4), windows.stride,
              paddings_of(windows), windows.dilation, n.integer("offset_group", 1), n.integer("group", 1),
              arg("bias") = n.optional_input(3));
}

Tensor aligned(const OnnxNode& n, bool half_pixel) {
  const int64_t samples = n.integer("sampling_ratio", 0);
  if (samples < 0) fail("the number of samples cannot be negative, got {}", samples);
  return call("roi_align", n.input(0), n.input(1), std::nullopt, n.integer("output_height", 1),
              n.integer("output_width", 1), n.real("spatial_scale", 1), samples, half_pixel, n.input(2),
              n.choice("mode", {"avg", "max"}, "avg"));
}

Tensor roi_align_v10(const OnnxNode& n) { return aligned(n, false); }

Tensor roi_align_v16(const OnnxNode& n) {
  return aligned(n, n.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"},
                             "half_pixel") == "half_pixel");
}

Tensor max_roi_pool_v1(const OnnxNode& n) {
  const Ints bins = n.integers("pooled_shape");
  if (bins.size() != 2) fail("needs a pooled_shape of height and width, got [{}]", joined(bins));
  const Graph::Results columns = call_all("split", n.input(1), Ints{1, 4}, 1);
  const Tensor images = as_dtype(call("squeeze", columns[0], 1), DType::i64);
  return call("roi_pool", n.input(0), columns[1], std::nullopt, bins[0], bins[1], n.real("spatial_scale", 1),
              images);
}

/// A rule sees the value of a constant, but not of what other rules make of constants.
Tensor folded(Tensor x) {
  const std::optional<Array> value = known_value(x);
  return value ? x.graph().add(Constant{*value}) : x;
}

/// The conventions from before opset 11.
Tensor upsampled(Tensor x, const Ints& axes, const ArgValue& scales, const std::string& mode) {
  return call("resize", x, axes, std::nullopt, scales, mode, "asymmetric", "simple");
}

Tensor upsample(const OnnxNode& n, const ArgValue& scales) {
  return upsampled(n.input(0), axis_run(0, n.input(0).rank()), scales,
                   n.choice("mode", {"nearest", "linear"}, "nearest"));
}

Tensor upsample_v1(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (x.rank() != 4) fail("needs the axes [batch, channels, height, width], got {}", x.type());
  const bool picks = n.choice("mode", {"nearest", "bilinear"}, "nearest") == "nearest";
  return upsampled(x, {2, 3}, std::vector{n.real("height_scale"), n.real("width_scale")},
                   picks ? "nearest" : "linear");
}

Tensor upsample_v7(const OnnxNode& n) { return upsample(n, n.reals("scales")); }
Tensor upsample_v9(const OnnxNode& n) { return upsample(n, folded(n.input(1))); }

/// Older exporters pass an empty tensor for an input that they do not use.
std::optional<Tensor> given(const OnnxNode& n, int position) {
  const auto x = n.optional_input(position);
  return x && element_count(x->shape()) != 0 ? x : std::nullopt;
}

Tensor resize_v11(const OnnxNode& n) {
  const auto text = [&](std::string_view name, const char* fallback) {
    return n.has(name) ? n.text(name) : fallback;
  };
  const std::string coordinates = text("coordinate_transformation_mode", "half_pixel");
  const auto region = coordinates == "tf_crop_and_resize" ? given(n, 1) : std::nullopt;
  const auto scales = given(n, 2), sizes = given(n, 3);
  return call("resize", n.input(0), n.optional_integers("axes").value_or(axis_run(0, n.input(0).rank())),
              sizes ? ArgValue(dims_in(*sizes, "the sizes")) : ArgValue(),
              scales ? ArgValue(folded(*scales)) : ArgValue(), text("mode", "nearest"), coordinates,
              n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
                       "round_prefer_floor"),
              n.real("cubic_coeff_a", -0.75), n.flag("exclude_outside", false), n.flag("antialias", false),
              text("keep_aspect_ratio_policy", "stretch"),
              region ? ArgValue(folded(*region)) : std::vector<double>{}, n.real("extrapolation_value", 0));
}

}  // namespace

void add_sampling_importers(Importers& ops) {
  ops.add("GridSample", since(16), inputs(2), grid_sample_v16);
  ops.add("GridSample", since(20), inputs(2), grid_sample_v20);
  ops.add("AffineGrid", since(20), inputs(2), affine_grid_v20);
  ops.add("DeformConv", since(19), inputs(3, 5), deform_conv_v19);
  ops.add("RoiAlign", since(10), inputs(3), roi_align_v10);
  ops.add("RoiAlign", since(16), inputs(3), roi_align_v16);
  ops.add("MaxRoiPool", since(1), inputs(2), max_roi_pool_v1);
  ops.add("Upsample", since(1), inputs(1), upsample_v1);
  ops.add("Upsample", since(7), inputs(1), upsample_v7);
  ops.add("Upsample", since(9), inputs(2), upsample_v9);
  ops.add("Resize", since(10), inputs(2), upsample_v9);
  ops.add("Resize", since(11), inputs(1, 4), resize_v11);
}

}  // namespace primfuse
