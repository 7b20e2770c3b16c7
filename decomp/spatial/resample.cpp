#include <algorithm>
#include <cmath>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "decomp/spatial/sampling.h"
#include "decomp/spatial/windows.h"
#include "ir/found_dims.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// The kernel truncates a product in f64. The shape in the file comes from one in f32, and may be 1 more.
Dim scaled_extent(Graph& graph, const Dim& extent, double scale) {
  if (scale == std::floor(scale) && scale <= max_extent) return extent * static_cast<int64_t>(scale);
  return glue::unpack<Dim>(graph,
                           {"the size", cast(full(graph, {}, extent, DType::f64) * scale, DType::i64)});
}

struct Interpolation {
  std::string name;
  bool align_corners;
  int align_mode;
  Tensor copies;  ///< Where no extent changes, Paddle gives the input whatever the scale.
};

/// Paddle works the positions out in f32, which decides the ties of `nearest`.
Tensor interp_axis(Tensor x, int axis, const Dim& extent, std::optional<double> scale,
                   const Interpolation& method) {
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

}  // namespace

Tensor response(Tensor distance, const Filter& filter) {
  if (!filter.cubic) return maximum(1 - distance, 0);
  const double a = filter.cubic_a;
  const Tensor inner = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Tensor outer = a * (((distance - 5) * distance + 8) * distance - 4);
  return where(less_equal(distance, 1), inner, where(less_than(distance, 2), outer, 0));
}

Tensor take_clamped(Tensor x, int axis, Tensor positions) {
  return prim::gather_clamped(x, cast(positions, DType::i32), axis);
}

Tensor interpolate(Tensor x, int axis, Tensor positions, const Filter& filter) {
  const int support = filter.cubic ? 2 : 1;
  const Dim reach = filter.bandwidth ? find_dim(ceil(support / *filter.bandwidth)) : support;
  const Tensor centres = unsqueeze(positions, {1});
  const Tensor taps = floor(centres) + arange(x.graph(), 1 - reach, 1 + reach, 1, DType::f64);
  const Tensor distances = abs(taps - centres);
  Tensor weights = response(filter.bandwidth ? distances * *filter.bandwidth : distances, filter);
  if (filter.excludes_outside)
    weights = where(logical_and(greater_equal(taps, 0), less_than(taps, x.dim(axis))), weights, 0);
  if (filter.excludes_outside || filter.bandwidth) weights = weights / sum(weights, {1}, keep_dims);

  const auto spread = [&](Tensor each) {
    return reshape(cast(each, x.dtype()), concatenated(each.shape(), Shape(x.rank() - axis - 1, 1)), true);
  };
  if (filter.bandwidth) return sum(take_clamped(x, axis, taps) * spread(weights), {axis + 1});
  // So few taps are spelled out, which makes a map that fuses with what follows.
  const Tensors places = unbind(taps, 1), shares = unbind(weights, 1);
  Tensor total = take_clamped(x, axis, places[0]) * spread(shares[0]);
  for (size_t tap = 1; tap < places.size(); ++tap)
    total = multiply_add(take_clamped(x, axis, places[tap]), spread(shares[tap]), total);
  return total;
}

Tensor interp(Tensor input, const std::optional<Shape>& out_size, const std::optional<Shape>& size_list,
              const std::optional<std::vector<double>>& scale_tensor, const std::string& data_format,
              int64_t depth, int64_t height, int64_t width, const std::vector<double>& scale,
              const std::string& method, bool align_corners, int align_mode) {
  require_choice("interp_method", method, {"nearest", "linear", "bilinear", "trilinear", "bicubic"});
  if (align_mode != 0 && align_mode != 1) fail("align_mode must be 0 or 1, got {}", align_mode);
  return with_channels_first(input, data_format, [&](Tensor x) {
    const size_t rank = x.rank() - 2;
    if (rank > 3) fail("takes up to 3 spatial axes, got {}", x.type());
    std::vector<double> scales = size_list ? std::vector<double>{} : scale_tensor.value_or(scale);
    if (scales.size() == 1) scales.resize(rank, scales[0]);
    if (!scales.empty() && (scales.size() != rank || !(std::ranges::min(scales) > 0)))
      fail("needs {} positive scales, got [{}]", rank, joined(scales));
    Shape sizes = subshape({depth, height, width}, 3 - rank, 3);
    for (size_t i = 0; i < scales.size(); ++i)
      sizes[i] = scaled_extent(x.graph(), x.dim(2 + static_cast<int>(i)), scales[i]);
    sizes = size_list.value_or(out_size.value_or(sizes));
    if (sizes.size() != rank) fail("needs {} sizes, got {}", rank, sizes);
    for (const Dim& size : sizes)
      x.graph().constraints().require_at_most(0, size, "a size cannot be {}", size);

    const Tensor copies =
        min(equal(vector_of(x.graph(), sizes), vector_of(x.graph(), subshape(x.shape(), 2, x.rank()))));

    // The channels go last, as between convolutions, so that each index fetches a vector.
    Tensor y = channels_last(method == "nearest" ? x : widened(require_real(x)));
    for (size_t i = 0; i < rank; ++i) {
      y = interp_axis(y, 1 + static_cast<int>(i), sizes[i],
                      scales.empty() ? std::nullopt : std::optional(scales[i]),
                      {method, align_corners, align_mode, copies});
    }
    return channels_first(cast(y, x.dtype()));
  });
}

void add_resampling_rules(Rules& rules) {
  for (const char* method : {"nearest", "linear", "bilinear", "trilinear", "bicubic"}) {
    rules.add(fmt::format("{}_interp", method), interp, "x", "out_size", "size_tensor", "scale_tensor",
              arg("data_format") = "NCHW", arg("out_d") = 0, arg("out_h") = 0, arg("out_w") = 0,
              arg("scale") = Ints{}, arg("interp_method") = method, arg("align_corners") = true,
              arg("align_mode") = 1);
  }
  rules.add("resize", resize, "x", "axes", "size", "scale_factor", arg("mode") = "nearest",
            arg("coordinates") = "half_pixel", arg("nearest_mode") = "round_prefer_floor",
            arg("cubic_coeff_a") = -0.75, arg("exclude_outside") = false, arg("antialias") = false,
            arg("aspect_ratio") = "stretch", arg("roi") = Ints{}, arg("extrapolation_value") = 0.0);
}

}  // namespace primfuse
