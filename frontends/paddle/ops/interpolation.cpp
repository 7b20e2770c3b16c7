// The five kinds of paddle.nn.functional.interpolate, and grid sampling.

#include <algorithm>
#include <cmath>

#include "decomp/ops.h"
#include "decomp/spatial/resample.h"
#include "decomp/spatial/sampling.h"
#include "frontends/paddle/ops/layout.h"

namespace primfuse::paddle {
namespace {

/// The kernel truncates a product in f64. The shape in the file comes from one in f32, and may be 1 more.
Dim scaled(Graph& graph, const Dim& extent, double scale) {
  if (scale == std::floor(scale) && scale <= max_extent) return extent * static_cast<int64_t>(scale);
  return glue::unpack<Dim>(graph,
                           {"the size", cast(full(graph, {}, extent, DType::f64) * scale, DType::i64)});
}

struct Method {
  std::string name;
  bool align_corners;
  int align_mode;
  Tensor copies;  ///< Where no extent changes, Paddle gives the input whatever the scale.
};

/// Paddle works the positions out in f32, which decides the ties of `nearest`.
Tensor resized(Tensor x, int axis, const Dim& extent, std::optional<double> scale, const Method& method) {
  Graph& graph = x.graph();
  if (extent == x.dim(axis) && scale.value_or(1) == 1) return x;
  const Tensor from = full(graph, {}, x.dim(axis), DType::f32);
  const Tensor to = full(graph, {}, extent, DType::f32);
  Tensor ratio = method.align_corners ? (from - 1) / maximum(to - 1, 1)
                 : scale              ? full(graph, {}, 1 / *scale, DType::f32)
                                      : from / to;
  if (x.rank() == 4) ratio = where(equal(to, 1), 0, ratio);
  ratio = where(method.copies, 1, ratio);
  const Tensor index = arange(graph, 0, extent, 1, DType::f32);
  if (method.name == "nearest")
    return take_clamped(x, axis, floor(ratio * index + (method.align_corners ? 0.5 : 0)));
  const bool cubic = method.name == "bicubic";
  const bool centred = !method.align_corners && (cubic || method.align_mode == 0);
  const Tensor positions = centred ? ratio * (index + 0.5) - 0.5 : ratio * index;
  return interpolate(x, axis, cast(positions, DType::f64), {.cubic = cubic});
}

Tensor interp(Tensor input, const std::optional<Shape>& out_size, const std::optional<Shape>& size_list,
              const std::optional<std::vector<double>>& scale_tensor, const std::string& data_format,
              int64_t depth, int64_t height, int64_t width, const std::vector<double>& scale,
              const std::string& method, bool align_corners, int align_mode) {
  require_choice("interp_method", method, {"nearest", "linear", "bilinear", "trilinear", "bicubic"});
  return with_channels_first(input, data_format, [&](Tensor x) {
    const size_t rank = x.rank() - 2;
    if (rank > 3) fail("takes up to 3 spatial axes, got {}", x.type());
    std::vector<double> scales = size_list ? std::vector<double>{} : scale_tensor.value_or(scale);
    if (scales.size() == 1) scales.resize(rank, scales[0]);
    if (!scales.empty() && (scales.size() != rank || !(std::ranges::min(scales) > 0)))
      fail("needs {} positive scales, got [{}]", rank, joined(scales));
    Shape sizes = subshape({depth, height, width}, 3 - rank, 3);
    for (size_t i = 0; i < scales.size(); ++i)
      sizes[i] = scaled(x.graph(), x.dim(2 + static_cast<int>(i)), scales[i]);
    sizes = size_list.value_or(out_size.value_or(sizes));
    if (sizes.size() != rank) fail("needs {} sizes, got {}", rank, sizes);

    const Tensor copies =
        min(equal(vector_of(x.graph(), sizes), vector_of(x.graph(), subshape(x.shape(), 2, x.rank()))));

    // The channels go last, as between convolutions, so that each index fetches a vector.
    Tensor y = channels_last(method == "nearest" ? x : widened(require_real(x)));
    for (size_t i = 0; i < rank; ++i) {
      y = resized(y, 1 + static_cast<int>(i), sizes[i],
                  scales.empty() ? std::nullopt : std::optional(scales[i]),
                  {method, align_corners, align_mode, copies});
    }
    return channels_first(cast(y, x.dtype()));
  });
}

Tensor grid_sample_op(Tensor x, Tensor grid, const std::string& mode, const std::string& padding,
                      bool align_corners) {
  require_choice("mode", mode, {"bilinear", "nearest"});
  require_choice("padding_mode", padding, {"zeros", "border", "reflection"});
  Sampling sampling{mode == "nearest" ? Sampling::Mode::nearest : Sampling::Mode::linear};
  if (padding == "border") sampling.border = Border::edge;
  if (padding == "reflection") sampling.border = align_corners ? Border::reflect : Border::symmetric;
  return grid_sample(x, grid, sampling, align_corners);
}

Tensor affine_grid_op(Tensor matrices, const Shape& shape, bool align_corners) {
  if (shape.size() < 3) fail("needs the shape of an image, got {}", shape);
  return affine_grid(matrices, subshape(shape, 2, shape.size()), align_corners);
}

}  // namespace

void add_interpolation_ops(Rules& ops) {
  for (const char* name :
       {"nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp"}) {
    ops.add(name, interp, "x", "out_size", "size_tensor", "scale_tensor", "data_format", "out_d", "out_h",
            "out_w", "scale", "interp_method", "align_corners", "align_mode");
  }
  ops.add("grid_sample", grid_sample_op, "x", "grid", "mode", "padding_mode", "align_corners");
  ops.add("affine_grid", affine_grid_op, "input", "output_shape", "align_corners");
}

}  // namespace primfuse::paddle
