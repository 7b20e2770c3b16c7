// Resizing by the conventions of ONNX, one axis at a time.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "decomp/spatial/sampling.h"
#include "ir/evaluate.h"
#include "ir/found_dims.h"

namespace primfuse {
namespace {

std::optional<double> number_of(const TensorLike& x) {
  const auto* number = std::get_if<Scalar>(&x.value);
  return number ? std::optional(number->as_real()) : std::nullopt;
}

/// Each element by itself, as a number where it is known.
std::vector<TensorLike> elements_of(Graph& graph, const std::vector<TensorLike>& parts) {
  std::vector<TensorLike> elements;
  for (const TensorLike& part : parts) {
    const Tensor whole = part.tensor() ? *part.tensor() : full(graph, {}, part, DType::f64);
    if (!provably_at_most(element_count(whole.shape()), 2 * int64_t{max_rank}))
      fail("needs a short vector, got {}", whole.type());
    for (const Tensor& element : unbind(flatten(whole, 0, -1))) {
      const auto& formulas = element.node().facts.formulas;
      const auto array = constant_value(element);
      const auto number = array ? array->at(0) : formulas ? formulas->front().constant() : std::nullopt;
      number ? elements.emplace_back(*number) : elements.emplace_back(element);
    }
  }
  return elements;
}

/// A ratio is kept whole, so that a position that falls on a pixel does so exactly.
struct Scale {
  Dim to = 1, from = 1;
  /// In place of the ratio, an f32 that only approximates what its author wrote, such as 0.35. Lengths and
  /// nearest pixels then follow f32 arithmetic, as in ONNX Runtime, which mostly rounds that error away.
  std::optional<TensorLike> rounded;

  /// Unknown if it is a ratio of dynamic extents, or is computed.
  std::optional<double> value() const {
    if (rounded) return number_of(*rounded);
    if (to == from) return 1;
    const auto both = constant_values({to, from});
    if (!both) return std::nullopt;
    return (*both)[1] == 0 ? 1 : static_cast<double>((*both)[0]) / static_cast<double>((*both)[1]);
  }

  Tensor tensor(Graph& graph, DType dtype) const {
    return rounded ? full(graph, {}, *rounded, dtype) : full(graph, {}, max(to, 1), dtype) / max(from, 1);
  }
};

struct ResizedAxis {
  int axis;
  Dim extent;
  Scale scale;
  TensorLike start = 0, end = 1;  ///< Of the region that tf_crop_and_resize reads.
};

ResizedAxis by_scale(Tensor x, int axis, const TensorLike& scale) {
  if (const std::optional<double> known = number_of(scale)) {
    constexpr double limit = 1U << 20U;
    if (!(*known > 1 / limit && *known < limit)) fail("needs scales between 2^-20 and 2^20, got {}", *known);
    constexpr int64_t finest_exact_fraction = 1024;
    if (const double steps = *known * finest_exact_fraction; steps == std::floor(steps)) {
      const int64_t common = std::gcd(static_cast<int64_t>(steps), finest_exact_fraction);
      const Scale ratio{static_cast<int64_t>(steps) / common, finest_exact_fraction / common};
      return {axis, floor_div(x.dim(axis) * ratio.to, ratio.from), ratio};
    }
  }
  const Scale rounded{.rounded = scale};
  const Tensor length = full(x.graph(), {}, x.dim(axis), DType::f32);
  return {axis, find_dim(length * rounded.tensor(x.graph(), DType::f32)), rounded};
}

std::vector<ResizedAxis> by_scales(Tensor x, const Ints& axes, const std::vector<TensorLike>& scales) {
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
    x.graph().constraints().require_at_most(0, sizes[i], "a size cannot be {}", sizes[i]);
    resized.push_back({axis, sizes[i], {sizes[i], x.dim(axis)}});
  }
  if (policy == "stretch" || resized.empty()) return resized;
  Scale scale = resized[0].scale;
  for (const ResizedAxis& each : resized) {
    const Dim excess = scale.to * each.scale.from - each.scale.to * scale.from;
    const Dim takes_over = min(max(policy == "not_larger" ? excess : -excess, 0), 1);
    scale = {scale.to + takes_over * (each.scale.to - scale.to),
             scale.from + takes_over * (each.scale.from - scale.from)};
  }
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
    if (scale.rounded) return position / scale.tensor(graph, dtype);
    return (scale.from == 1 ? position : position * scale.from) / scale.to;
  };
  if (coordinates == "asymmetric") return unscaled(i);
  if (coordinates == "tf_half_pixel_for_nn") return unscaled(i + 0.5);
  if (coordinates == "align_corners") return i * (from - 1) / maximum(to - 1, 1);
  if (coordinates == "tf_crop_and_resize") {
    const Tensor start = full(graph, {}, resized.start, dtype), end = full(graph, {}, resized.end, dtype);
    const Tensor spread = start * (from - 1) + i * (end - start) * (from - 1) / (to - 1);
    return where(greater_than(to, 1), spread, 0.5 * (start + end) * (from - 1));
  }
  if (coordinates == "half_pixel_symmetric") return unscaled(i + 0.5 - to * 0.5) + (from - 1) * 0.5;
  const Tensor centred = unscaled(i + 0.5) - 0.5;
  return coordinates == "pytorch_half_pixel" ? where(greater_than(to, 1), centred, 0) : centred;
}

Tensor nearest(Tensor position, const Scale& scale, const std::string& rounding) {
  if (rounding == "simple" && !scale.value())
    return where(scale.tensor(position.graph(), DType::f64) < 1, ceil(position), floor(position));
  if (rounding == "ceil" || (rounding == "simple" && scale.value() < 1)) return ceil(position);
  if (rounding == "floor" || rounding == "simple") return floor(position);
  // What ONNX Runtime takes for a tie.
  const double half = scale.rounded ? 0.5 + 1e-6 : 0.5;
  return rounding == "round_prefer_ceil" ? floor(position + half) : ceil(position - half);
}

/// Whether scales above 1 leave every extent as it is. ONNX Runtime and PyTorch then copy the input.
std::optional<Tensor> grows_too_little(Tensor x, const std::vector<ResizedAxis>& axes) {
  Dim growth = 0;
  for (const ResizedAxis& resized : axes) {
    const std::optional<double> scale = resized.scale.value();
    if (scale ? *scale < 1 || *scale >= 2 : !resized.scale.rounded) return std::nullopt;
    const Dim change = resized.extent - x.dim(resized.axis);
    growth += scale ? change : max(change, -change);
  }
  if (provably_different(growth, 0)) return std::nullopt;
  return equal(full(x.graph(), {}, growth, DType::i64), 0);
}

}  // namespace

Tensor resize(Tensor input, const Ints& listed, const std::optional<Shape>& sizes,
              const std::optional<std::vector<TensorLike>>& scales, const std::string& mode,
              const std::string& coordinates, const std::string& rounding, double cubic_a,
              bool excludes_outside, bool antialias, const std::string& aspect_ratio,
              const std::vector<TensorLike>& region, double extrapolation) {
  require_choice("mode", mode, {"nearest", "linear", "cubic"});
  require_choice("coordinates", coordinates,
                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                  "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  require_choice("nearest_mode", rounding,
                 {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"});
  require_choice("aspect_ratio", aspect_ratio, {"stretch", "not_larger", "not_smaller"});
  require_distinct(listed, input.rank());
  if (scales.has_value() == sizes.has_value()) fail("needs either scales or sizes");
  std::vector<ResizedAxis> axes = scales ? by_scales(input, listed, elements_of(input.graph(), *scales))
                                         : by_sizes(input, listed, *sizes, aspect_ratio);
  const std::vector<TensorLike> bounds = elements_of(input.graph(), region);
  if (!bounds.empty() && bounds.size() != 2 * axes.size())
    fail("needs a region of {} bounds, got {}", 2 * axes.size(), bounds.size());
  for (size_t i = 0; i < bounds.size() / 2; ++i) {
    axes[i].start = bounds[i];
    axes[i].end = bounds[axes.size() + i];
  }

  const bool crops = coordinates == "tf_crop_and_resize";
  const bool picks = mode == "nearest";
  Tensor x = picks ? input : is_real(input.dtype()) ? widened(input) : cast(input, DType::f64);
  const std::optional<Tensor> copies = crops ? std::nullopt : grows_too_little(x, axes);
  std::optional<Tensor> outside;
  // The last axis has no whole vectors to fetch, so it is resized while the tensor is smallest.
  std::ranges::sort(axes, {}, [](const ResizedAxis& resized) {
    const bool grows = resized.scale.value().value_or(2) > 1;
    return std::pair(grows, grows ? -resized.axis : resized.axis);
  });
  for (const ResizedAxis& resized : axes) {
    const int axis = resized.axis;
    const std::optional<double> scale = resized.scale.value();
    if (scale == 1 && resized.extent == x.dim(axis) && number_of(resized.start) == 0 &&
        number_of(resized.end) == 1 && coordinates != "tf_half_pixel_for_nn")
      continue;
    const DType precision = picks && resized.scale.rounded ? DType::f32 : DType::f64;
    Tensor positions = cast(source_positions(x, resized, coordinates, precision), DType::f64);
    if (copies) positions = where(*copies, arange(x.graph(), 0, resized.extent, 1, DType::f64), positions);
    if (crops) {
      const Tensor beyond =
          reshape(logical_or(less_than(positions, 0), greater_than(positions, x.dim(axis) - 1)),
                  concatenated(Shape{resized.extent}, Shape(x.rank() - axis - 1, 1)), true);
      outside = outside ? logical_or(*outside, beyond) : beyond;
    }
    std::optional<Tensor> bandwidth;
    if (antialias && !picks && scale.value_or(0) < 1)
      bandwidth = minimum(resized.scale.tensor(x.graph(), DType::f64), 1);
    x = picks ? take_clamped(x, axis, nearest(positions, resized.scale, rounding))
              : interpolate(x, axis, positions, {mode == "cubic", cubic_a, bandwidth, excludes_outside});
  }
  if (!picks && !is_real(input.dtype())) x = round(x);
  x = cast(x, input.dtype());
  return outside ? where(*outside, Scalar::real(extrapolation, x.dtype()), x) : x;
}

}  // namespace primfuse
