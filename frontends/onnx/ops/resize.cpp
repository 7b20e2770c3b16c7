// Resize and its forerunner Upsample, one axis at a time.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/shapes.h"
#include "decomp/spatial/resample.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

/// A ratio is kept whole, so that a position that falls on a pixel does so exactly.
struct Scale {
  Dim to = 1, from = 1;
  /// In place of the ratio, an f32 that only approximates what its author wrote, such as 0.35. Lengths and
  /// nearest pixels then follow f32 arithmetic, as in ONNX Runtime, which mostly rounds that error away.
  std::optional<double> rounded;

  /// Unknown if it is a ratio of dynamic extents.
  std::optional<double> value() const {
    if (rounded || to == from) return rounded.value_or(1);
    const auto both = constant_values({to, from});
    if (!both) return std::nullopt;
    return (*both)[1] == 0 ? 1 : static_cast<double>((*both)[0]) / static_cast<double>((*both)[1]);
  }
};

struct ResizedAxis {
  int axis;
  Dim extent;
  Scale scale;
  double start = 0, end = 1;  ///< Of the region that tf_crop_and_resize reads.
};

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  std::string rounding;  ///< Before opset 11 there is none: up when shrinking, and otherwise down.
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

ResizedAxis by_scale(Tensor x, int axis, double scale) {
  constexpr double limit = 1U << 20U;
  if (!(scale > 1 / limit && scale < limit)) fail("needs scales between 2^-20 and 2^20, got {}", scale);
  constexpr int64_t finest_exact_fraction = 1024;
  if (const double steps = scale * finest_exact_fraction; steps == std::floor(steps)) {
    const int64_t common = std::gcd(static_cast<int64_t>(steps), finest_exact_fraction);
    const Scale ratio{static_cast<int64_t>(steps) / common, finest_exact_fraction / common};
    return {axis, floor_div(x.dim(axis) * ratio.to, ratio.from), ratio};
  }
  const Tensor length = full(x.graph(), {}, x.dim(axis), DType::f32) * scale;
  return {axis, known_dim(cast(length, DType::i64), "the scaled length"), {.rounded = scale}};
}

std::vector<ResizedAxis> by_scales(Tensor x, const Ints& axes, const std::vector<double>& scales) {
  if (scales.size() != axes.size()) fail("needs {} scales, got {}", axes.size(), scales.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i)
    resized.push_back(by_scale(x, resolve_axis(axes[i], x.rank()), scales[i]));
  return resized;
}

std::vector<ResizedAxis> by_sizes(Tensor x, const Ints& axes, const Shape& sizes, const std::string& policy) {
  if (sizes.size() != axes.size()) fail("needs {} sizes, got {}", axes.size(), sizes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis(axes[i], x.rank());
    resized.push_back({axis, sizes[i], {sizes[i], x.dim(axis)}});
    if (policy != "stretch" && !constant_values({sizes[i], x.dim(axis)}))
      fail("keeping the aspect ratio needs fixed sizes: pin them with --dim");
  }
  if (policy == "stretch" || resized.empty()) return resized;
  const auto [least, most] =
      std::ranges::minmax(resized, {}, [](const ResizedAxis& each) { return each.scale.value(); });
  const Scale scale = (policy == "not_larger" ? least : most).scale;
  for (ResizedAxis& each : resized) {
    each.scale = scale;
    each.extent = floor_div(2 * x.dim(each.axis) * scale.to + scale.from, 2 * scale.from);
  }
  return resized;
}

/// Where each element of the result lies in x, computed in `dtype`.
Tensor source_positions(Tensor x, const ResizedAxis& resized, const std::string& coordinates, DType dtype) {
  Graph& graph = x.graph();
  const Scale& scale = resized.scale;
  const Tensor i = arange(graph, 0, resized.extent, 1, dtype);
  const Tensor from = full(graph, {}, x.dim(resized.axis), dtype);
  const Tensor to = full(graph, {}, resized.extent, dtype);
  const auto unscaled = [&](Tensor position) {
    if (scale.rounded) return position / *scale.rounded;
    return (scale.from == 1 ? position : position * scale.from) / scale.to;
  };
  if (coordinates == "asymmetric") return unscaled(i);
  if (coordinates == "tf_half_pixel_for_nn") return unscaled(i + 0.5);
  if (coordinates == "align_corners") return i * (from - 1) / maximum(to - 1, 1);
  if (coordinates == "tf_crop_and_resize") {
    const Tensor spread =
        resized.start * (from - 1) + i * (resized.end - resized.start) * (from - 1) / (to - 1);
    return where(greater_than(to, 1), spread, 0.5 * (resized.start + resized.end) * (from - 1));
  }
  if (coordinates == "half_pixel_symmetric") return unscaled(i + 0.5 - to * 0.5) + (from - 1) * 0.5;
  const Tensor centred = unscaled(i + 0.5) - 0.5;
  return coordinates == "pytorch_half_pixel" ? where(greater_than(to, 1), centred, 0) : centred;
}

Tensor nearest(Tensor position, const Scale& scale, const std::string& rounding) {
  if (rounding == "ceil" || (rounding.empty() && scale.value() < 1)) return ceil(position);
  if (rounding == "floor" || rounding.empty()) return floor(position);
  // What ONNX Runtime takes for a tie.
  const double half = scale.rounded ? 0.5 + 1e-6 : 0.5;
  return rounding == "round_prefer_ceil" ? floor(position + half) : ceil(position - half);
}

/// Whether scales above 1 leave every extent as it is. ONNX Runtime and PyTorch then copy the input.
std::optional<Tensor> grows_too_little(Tensor x, const std::vector<ResizedAxis>& axes) {
  Dim growth = 0;
  for (const ResizedAxis& resized : axes) {
    const std::optional<double> scale = resized.scale.value();
    if (!scale || *scale < 1 || *scale >= 2) return std::nullopt;
    growth += resized.extent - x.dim(resized.axis);
  }
  if (provably_different(growth, 0)) return std::nullopt;
  return equal(full(x.graph(), {}, growth, DType::i64), 0);
}

Tensor resize(Tensor input, const std::vector<ResizedAxis>& axes, Method method) {
  const bool crops = method.coordinates == "tf_crop_and_resize";
  const bool picks = method.mode == "nearest";
  Tensor x = picks ? input : is_real(input.dtype()) ? widened(input) : cast(input, DType::f64);
  const std::optional<Tensor> copies = crops ? std::nullopt : grows_too_little(x, axes);
  std::optional<Tensor> outside;
  for (const ResizedAxis& resized : axes) {
    const int axis = resized.axis;
    const std::optional<double> scale = resized.scale.value();
    if (scale == 1 && resized.extent == x.dim(axis) && resized.start == 0 && resized.end == 1 &&
        method.coordinates != "tf_half_pixel_for_nn")
      continue;
    const DType precision = picks && resized.scale.rounded ? DType::f32 : DType::f64;
    Tensor positions = cast(source_positions(x, resized, method.coordinates, precision), DType::f64);
    if (copies) positions = where(*copies, arange(x.graph(), 0, resized.extent, 1, DType::f64), positions);
    if (crops) {
      const Tensor beyond =
          reshape(logical_or(less_than(positions, 0), greater_than(positions, x.dim(axis) - 1)),
                  concatenated(Shape{resized.extent}, Shape(x.rank() - axis - 1, 1)), true);
      outside = outside ? logical_or(*outside, beyond) : beyond;
    }
    if (method.antialias && !scale) fail("antialiasing needs fixed sizes: pin them with --dim");
    method.filter.bandwidth = method.antialias && *scale > 0 ? std::min(*scale, 1.0) : 1;
    x = picks ? take_clamped(x, axis, nearest(positions, resized.scale, method.rounding))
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
