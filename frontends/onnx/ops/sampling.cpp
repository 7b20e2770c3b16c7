// Ops that read images at points that are data.

#include "decomp/spatial/sampling.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/shapes.h"
#include "decomp/spatial/box_pooling.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"
#include "frontends/onnx/ops/window_attributes.h"

namespace primfuse {
namespace {

Tensor sampled(const OnnxNode& n, const std::string& mode) {
  const bool align_corners = n.flag("align_corners", false);
  const std::string padding = n.choice("padding_mode", {"zeros", "border", "reflection"}, "zeros");
  Sampling sampling;
  if (mode == "nearest") sampling.mode = Sampling::Mode::nearest;
  if (mode.ends_with("cubic")) sampling.mode = Sampling::Mode::cubic;
  if (padding == "border") sampling.border = Border::edge;
  if (padding == "reflection") sampling.border = align_corners ? Border::reflect : Border::symmetric;
  return grid_sample(n.input(0), n.input(1), sampling, align_corners);
}

Tensor grid_sample_v16(const OnnxNode& n) {
  return sampled(n, n.choice("mode", {"bilinear", "nearest", "bicubic"}, "bilinear"));
}

Tensor grid_sample_v20(const OnnxNode& n) {
  return sampled(n, n.choice("mode", {"linear", "nearest", "cubic"}, "linear"));
}

Tensor affine_grid_v20(const OnnxNode& n) {
  const Tensor matrices = n.input(0);
  const Shape size = known_dims(n.input(1), "the size");
  if (size.size() < 3) fail("needs a size of batch, channels and spatial extents, got {}", size);
  n.graph().constraints().require_equal(matrices.dim(0), size[0], "{} and the size {} differ in batch",
                                        matrices.type(), size);
  return affine_grid(matrices, subshape(size, 2, size.size()), n.flag("align_corners", false));
}

Tensor deform_conv_v19(const OnnxNode& n) {
  const Tensor weights = n.input(1);
  return deform_conv(n.input(0), weights, n.optional_input(3), listed_windows(n, kernel_size(n, weights)),
                     n.integer("group", 1), {n.input(2), n.optional_input(4), n.integer("offset_group", 1)});
}

Tensor aligned(const OnnxNode& n, bool half_pixel) {
  return roi_align(n.input(0), {n.input(1), n.input(2), n.real("spatial_scale", 1)},
                   {n.integer("output_height", 1), n.integer("output_width", 1)},
                   {.samples = n.integer("sampling_ratio", 0),
                    .half_pixel = half_pixel,
                    .takes_max = n.choice("mode", {"avg", "max"}, "avg") == "max"});
}

Tensor roi_align_v10(const OnnxNode& n) { return aligned(n, false); }

Tensor roi_align_v16(const OnnxNode& n) {
  return aligned(n, n.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"},
                             "half_pixel") == "half_pixel");
}

Tensor max_roi_pool_v1(const OnnxNode& n) {
  const Ints bins = n.integers("pooled_shape");
  if (bins.size() != 2) fail("needs a pooled_shape of height and width, got [{}]", joined(bins));
  const Tensors columns = split(n.input(1), {1, 4}, 1);
  const Boxes boxes{columns[1], cast(squeeze(columns[0], {1}), DType::i64), n.real("spatial_scale", 1)};
  return max_roi_pool(n.input(0), boxes, {bins[0], bins[1]});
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
}

}  // namespace primfuse
