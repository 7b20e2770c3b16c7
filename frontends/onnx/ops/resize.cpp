// Resize and its forerunner Upsample, one axis at a time.

#include <algorithm>
#include <cmath>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/resample.h"
#include "decomp/shapes.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

struct ResizedAxis {
  int axis;
  Dim extent;
  std::optional<double> scale;  ///< Unknown if it is a ratio of dynamic extents.
  double start = 0, end = 1;    ///< Of the region that tf_crop_and_resize reads.
};

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  std::string rounding = "floor";
  Filter filter;
  bool antialias = false;
  double extrapolation = 0;
};

Tensor element(Tensor vector, int64_t index) { return slice(vector, {0}, {index}, {index + 1}); }

std::vector<double> known_reals(Tensor x, std::string_view role) {
  const auto count = x.rank() == 1 ? x.dim(0).constant() : std::nullopt;
  if (!count || *count > 2 * int64_t{max_rank}) fail("needs {} as a short vector, got {}", role, x.type());
  std::vector<double> values;
  for (int64_t i = 0; i < *count; ++i) values.push_back(known_scalar(element(x, i), role).as_real());
  return values;
}

/// floor(extent * scale) exactly, as a scale that came from an f32 is a short binary fraction.
Dim scaled_extent(const Dim& extent, double scale) {
  constexpr double limit = 1U << 20U;
  if (!(scale > 1 / limit && scale < limit)) fail("needs scales between 2^-20 and 2^20, got {}", scale);
  scale = static_cast<float>(scale);
  int64_t denominator = 1;
  const auto numerator = [&] { return scale * static_cast<double>(denominator); };
  while (numerator() != std::floor(numerator())) denominator *= 2;
  return floor_div(extent * static_cast<int64_t>(numerator()), denominator);
}

std::vector<ResizedAxis> by_scales(Tensor x, const Ints& axes, const std::vector<double>& scales) {
  if (scales.size() != axes.size()) fail("needs {} scales, got {}", axes.size(), scales.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis(axes[i], x.rank());
    resized.push_back({axis, scaled_extent(x.dim(axis), scales[i]), scales[i]});
  }
  return resized;
}

std::vector<ResizedAxis> by_sizes(Tensor x, const Ints& axes, const Shape& sizes, const std::string& policy) {
  if (sizes.size() != axes.size()) fail("needs {} sizes, got {}", axes.size(), sizes.size());
  std::vector<ResizedAxis> resized;
  std::vector<double> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& next = resized.emplace_back(ResizedAxis{resolve_axis(axes[i], x.rank()), sizes[i]});
    const auto both = constant_values({sizes[i], x.dim(next.axis)});
    if (sizes[i] == x.dim(next.axis)) {
      next.scale = 1;
    } else if (both && (*both)[1] > 0) {
      next.scale = static_cast<double>((*both)[0]) / static_cast<double>((*both)[1]);
    }
    if (policy != "stretch" && !both) fail("keeping the aspect ratio needs fixed sizes: pin them with --dim");
    scales.push_back(next.scale.value_or(1));
  }
  if (policy == "stretch" || scales.empty()) return resized;
  const double scale = policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
  for (ResizedAxis& each : resized) {
    each.scale = scale;
    each.extent = std::llround(scale * static_cast<double>(*x.dim(each.axis).constant()));
  }
  return resized;
}

/// Where each element of the result lies in x.
Tensor source_positions(Tensor x, const ResizedAxis& resized, const std::string& coordinates) {
  Graph& graph = x.graph();
  const Tensor i = arange(graph, 0, resized.extent, 1, DType::f64);
  const Tensor from = full(graph, {}, x.dim(resized.axis), DType::f64);
  const Tensor to = full(graph, {}, resized.extent, DType::f64);
  // The length before it was rounded down to an extent.
  const Tensor length = resized.scale ? from * *resized.scale : to;
  const auto unscaled = [&](Tensor position) {
    return resized.scale ? position / *resized.scale : position * from / to;
  };
  if (coordinates == "asymmetric") return unscaled(i);
  if (coordinates == "tf_half_pixel_for_nn") return unscaled(i + 0.5);
  if (coordinates == "align_corners") return where(greater_than(length, 1), i * (from - 1) / (length - 1), 0);
  if (coordinates == "tf_crop_and_resize") {
    const Tensor along = where(greater_than(length, 1), i / (length - 1), 0.5);
    return (resized.start + along * (resized.end - resized.start)) * (from - 1);
  }
  const Tensor centred = unscaled(i + 0.5) - 0.5;
  if (coordinates == "pytorch_half_pixel") return where(greater_than(to, 1), centred, 0);
  return coordinates == "half_pixel_symmetric" ? centred + from * 0.5 * (1 - to / length) : centred;
}

Tensor nearest(Tensor position, const std::string& rounding) {
  if (rounding == "floor") return floor(position);
  if (rounding == "ceil") return ceil(position);
  return rounding == "round_prefer_ceil" ? floor(position + 0.5) : ceil(position - 0.5);
}

Tensor resize(Tensor input, const std::vector<ResizedAxis>& axes, Method method) {
  const bool crops = method.coordinates == "tf_crop_and_resize";
  const bool picks = method.mode == "nearest";
  Tensor x = picks ? input : is_real(input.dtype()) ? widened(input) : cast(input, DType::f64);
  std::optional<Tensor> outside;
  for (const ResizedAxis& resized : axes) {
    const int axis = resized.axis;
    if (resized.scale == 1 && resized.start == 0 && resized.end == 1 &&
        method.coordinates != "tf_half_pixel_for_nn")
      continue;
    const Tensor positions = source_positions(x, resized, method.coordinates);
    if (crops) {
      const Tensor beyond =
          reshape(logical_or(less_than(positions, 0), greater_than(positions, x.dim(axis) - 1)),
                  concatenated(Shape{resized.extent}, Shape(x.rank() - axis - 1, 1)), true);
      outside = outside ? logical_or(*outside, beyond) : beyond;
    }
    if (method.antialias && !resized.scale) fail("antialiasing needs fixed sizes: pin them with --dim");
    method.filter.bandwidth = method.antialias && *resized.scale > 0 ? std::min(*resized.scale, 1.0) : 1;
    x = picks ? take_clamped(x, axis, nearest(positions, method.rounding))
              : interpolate(x, axis, positions, method.filter);
  }
  if (!picks && !is_real(input.dtype())) x = round(x);
  x = cast(x, input.dtype());
  return outside ? where(*outside, Scalar::real(method.extrapolation, x.dtype()), x) : x;
}

Tensor upsample(const OnnxNode& n, const std::vector<double>& scales) {
  const Tensor x = n.input(0);
  return resize(x, by_scales(x, axis_run(0, x.rank()), scales),
                {n.choice("mode", {"nearest", "linear"}, "nearest")});
}

Tensor upsample_v1(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (x.rank() != 4) fail("needs the axes [batch, channels, height, width], got {}", x.type());
  const bool picks = n.choice("mode", {"nearest", "bilinear"}, "nearest") == "nearest";
  return resize(x, by_scales(x, {2, 3}, {n.real("height_scale"), n.real("width_scale")}),
                {picks ? "nearest" : "linear"});
}

Tensor upsample_v7(const OnnxNode& n) { return upsample(n, n.reals("scales")); }
Tensor upsample_v9(const OnnxNode& n) { return upsample(n, known_reals(n.input(1), "the scales")); }

Method method_of(const OnnxNode& n) {
  const std::string mode = n.choice("mode", {"nearest", "linear", "cubic"}, "nearest");
  return {mode,
          n.choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                    "tf_half_pixel_for_nn", "tf_crop_and_resize"},
                   "half_pixel"),
          n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
                   "round_prefer_floor"),
          {.cubic = mode == "cubic",
           .cubic_a = n.real("cubic_coeff_a", -0.75),
           .excludes_outside = n.flag("exclude_outside", false)},
          n.flag("antialias", false) && mode != "nearest",
          n.real("extrapolation_value", 0)};
}

/// Older exporters pass an empty tensor for an input that they do not use.
std::optional<Tensor> given(const OnnxNode& n, int position) {
  const auto x = n.optional_input(position);
  return x && element_count(x->shape()) != 0 ? x : std::nullopt;
}

Tensor resize_v11(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Method method = method_of(n);
  const Ints axes = n.optional_integers("axes").value_or(axis_run(0, x.rank()));
  const std::string policy =
      n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}, "stretch");
  const auto scales = given(n, 2);
  const auto sizes = given(n, 3);
  if (scales.has_value() == sizes.has_value()) fail("needs either scales or sizes");
  std::vector<ResizedAxis> resized = scales ? by_scales(x, axes, known_reals(*scales, "the scales"))
                                            : by_sizes(x, axes, known_dims(*sizes, "the sizes"), policy);
  if (const auto roi = given(n, 1); roi && method.coordinates == "tf_crop_and_resize") {
    const std::vector<double> bounds = known_reals(*roi, "the region");
    if (bounds.size() != 2 * axes.size())
      fail("needs a region of {} bounds, got {}", 2 * axes.size(), bounds.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].start = bounds[i];
      resized[i].end = bounds[axes.size() + i];
    }
  }
  return resize(x, resized, method);
}

}  // namespace

void add_resize_importers(Importers& ops) {
  ops.add("Upsample", since(1), inputs(1), upsample_v1);
  ops.add("Upsample", since(7), inputs(1), upsample_v7);
  ops.add("Upsample", since(9), inputs(2), upsample_v9);
  ops.add("Resize", since(10), inputs(2), upsample_v9);
  ops.add("Resize", since(11), inputs(1, 4), resize_v11);
}

}  // namespace primfuse
