#include <algorithm>
#include <array>
#include <functional>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "decomp/spatial.h"
#include "decomp/spatial/sampling.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

struct Boxes {
  Tensor corners;  ///< [boxes, 4]: left, top, right and bottom.
  Tensor images;   ///< [boxes]: an index outside the batch is an error at run time.
  double scale;    ///< From the corners' unit to pixels.
};

/// How many bins a box has, down and across.
using Bins = std::array<int64_t, 2>;

struct BinSampling {
  /// Along each side of a bin. With 0, one for each pixel that the side spans; a side of over 256 pixels and
  /// twice the image's is then an error at run time.
  int64_t samples;
  /// A whole coordinate lies between pixels. Otherwise it is a centre, and a box is at least one pixel large.
  bool half_pixel;
  /// The greatest of the weighted pixels that the samples would add up, in place of the samples' mean.
  bool takes_max;
};

/// Something for the height and for the width.
using Sides = std::array<Tensor, 2>;

/// The image of each box, from whichever is given: a count of boxes for each image, or the index itself.
Tensor box_images(Tensor boxes, const std::optional<Tensor>& counts, const std::optional<Tensor>& indices) {
  if (counts && indices) fail("takes boxes_num or batch_indices, but not both");
  if (!counts) return indices.value_or(full(boxes.graph(), {boxes.dim(0)}, 0, DType::i64));
  const Tensor ends =
      cumsum(cast(require_rank(require_integer(*counts, "boxes_num"), 1, "boxes_num"), DType::i64), 0);
  return sum(cast(less_equal(ends, unsqueeze(prim::iota(boxes.graph(), boxes.dim(0)), {1})), DType::i64),
             {1});
}

void check_boxes(Tensor x, const Boxes& boxes, const Bins& bins) {
  const Tensor corners = require_real(boxes.corners);
  if (x.rank() != 4) fail("needs the axes [batch, channels, height, width], got {}", x.type());
  if (corners.rank() != 2 || boxes.images.rank() != 1)
    fail("needs a matrix of boxes and a vector of images, got {} and {}", corners.type(),
         boxes.images.type());
  Constraints& shapes = x.graph().constraints();
  shapes.require_equal(corners.dim(1), 4, "needs 4 coordinates for each box, got {}", corners.type());
  shapes.require_equal(corners.dim(0), boxes.images.dim(0), "needs an image for each of the boxes {}, got {}",
                       corners.type(), boxes.images.type());
  for (const int64_t count : bins) {
    if (count < 1 || count > max_extent)
      fail("needs from 1 to {} bins along a side, got {}", max_extent, count);
  }
}

// These give tensors that broadcast to [boxes, bins down, bins across].

Tensor image_of(Tensor x, const Boxes& boxes) {
  return along_axis(gather(prim::iota(x.graph(), x.dim(0)), boxes.images), 0, 3);
}

/// Where each box starts and ends along a side, in pixels.
std::pair<Tensor, Tensor> bounds_of(Tensor x, const Boxes& boxes, int side) {
  const Tensors columns = split_with_num(unsqueeze(cast(boxes.corners, x.dtype()) * boxes.scale, {1}), 4, 2);
  return {columns[1 - side], columns[3 - side]};
}

Tensor bin_numbers(Tensor x, const Bins& bins, int side) {
  return along_axis(arange(x.graph(), 0, bins[side], 1, x.dtype()), 1 + side, 3);
}

/// Updates `initial` once for each pair of i64 steps below the greatest `counts`, and at least once. The
/// counts are data, so this takes a loop.
Tensor fold_over_steps(Tensor initial, const Sides& counts,
                       const std::function<Tensor(Tensor, const Sides&)>& update) {
  Graph& graph = initial.graph();
  const auto most = [&](int side) { return maximum(max(cast(counts[side], DType::i64)), 1); };
  const Tensor rows = most(0), columns = most(1);
  const Body body = [&](const Iteration& now) -> Tensors {
    return {update(now.carried[0], {now.index / columns, truncated_mod(now.index, columns)}),
            less_than(now.index + 1, rows * columns)};
  };
  return loop(graph, {.condition = 1}, {initial, full(graph, {}, true, DType::boolean)}, {}, body)[0];
}

/// [boxes, bins..., channels]
Tensor filled_bins(Tensor x, const Boxes& boxes, const Bins& bins, Scalar value) {
  return full(x.graph(), {boxes.images.dim(0), bins[0], bins[1], x.dim(1)}, value, x.dtype());
}

/// The samples along one side of each bin.
struct SampleRun {
  Tensor start, length, count;
  Dim extent;  ///< Of the image.

  /// For a sample that does not count, a position whose taps all miss the image.
  Tensor position(Tensor step) const {
    const Tensor exact = start + (step + 0.5) * length / count;
    const Tensor exists = logical_and(greater_equal(step, 0), less_than(step, count));
    const Tensor near = logical_and(greater_equal(exact, -1), less_equal(exact, extent));
    return where(logical_and(exists, near), clip(exact, 0, extent - 1), -2);
  }
};

SampleRun sample_run(Tensor x, const Boxes& boxes, const Bins& bins, const BinSampling& sampling, int side) {
  auto [first, last] = bounds_of(x, boxes, side);
  if (sampling.half_pixel) {
    first = first - 0.5;
    last = last - 0.5;
  }
  const Dim extent = x.dim(2 + side);
  const Tensor length = (sampling.half_pixel ? last - first : maximum(last - first, 1)) / bins[side];
  const Tensor start = first + bin_numbers(x, bins, side) * length;
  if (sampling.samples > 0) return {start, length, full_like(length, sampling.samples), extent};
  // Gathering checks the count, so that a wild box cannot keep the loop running for hours.
  const Tensor allowed = arange(x.graph(), 0, max(2 * extent, 256) + 1, 1, x.dtype());
  return {start, length, gather(allowed, cast(maximum(ceil(length), 0), DType::i64)), extent};
}

Tensor aligned_bins(Tensor x, const Boxes& boxes, const Bins& bins, const BinSampling& sampling) {
  const std::array runs = {sample_run(x, boxes, bins, sampling, 0), sample_run(x, boxes, bins, sampling, 1)};
  const Tensor image = unsqueeze(image_of(x, boxes), {0, 1});
  // Takes a vector of steps for each side.
  const auto pooled = [&](const Sides& steps) {
    Points points{image, {}};
    for (const int side : {0, 1}) {
      const Tensor step = along_axis(cast(steps[side], x.dtype()), side, 5);
      // Past a box's own count, a maximum is kept by repeating the last sample, and a sum by adding zeros.
      points.positions.push_back(
          runs[side].position(sampling.takes_max ? minimum(step, runs[side].count - 1) : step));
    }
    const Tensor terms = weighted_taps(x, points, {});
    return sampling.takes_max ? max(terms, axis_run(0, 4)) : sum(terms, axis_run(0, 4));
  };
  const auto update = [&](Tensor so_far, const Sides& steps) {
    const Tensor next = pooled({unsqueeze(steps[0], {0}), unsqueeze(steps[1], {0})});
    return sampling.takes_max ? maximum(so_far, next) : so_far + next;
  };
  const Scalar nothing = identity_of(sampling.takes_max ? ScalarOp::maximum : ScalarOp::add, x.dtype());
  const Tensor all = prim::iota(x.graph(), sampling.samples);
  const Tensor total = sampling.samples > 0 ? pooled({all, all})
                                            : fold_over_steps(filled_bins(x, boxes, bins, nothing),
                                                              {runs[0].count, runs[1].count}, update);
  return sampling.takes_max ? total : total / unsqueeze(maximum(runs[0].count * runs[1].count, 1), {-1});
}

/// The first pixel of each bin along a side, and how many it has, in i64.
std::pair<Tensor, Tensor> pixel_run(Tensor x, const Boxes& boxes, const Bins& bins, int side) {
  const auto half_away_from_zero = [](Tensor value) { return sign(value) * floor(abs(value) + 0.5); };
  const auto [first, last] = bounds_of(x, boxes, side);
  const Tensor origin = half_away_from_zero(first);
  const Tensor length = maximum(half_away_from_zero(last) - origin + 1, 1) / bins[side];
  const auto within = [&](Tensor offset) {
    return clip(cast(origin + offset, DType::i64), 0, x.dim(2 + side));
  };
  const Tensor bin = bin_numbers(x, bins, side);
  const Tensor start = within(floor(bin * length));
  return {start, within(ceil((bin + 1) * length)) - start};
}

}  // namespace

Tensor roi_align(Tensor x, Tensor corners, std::optional<Tensor> counts, int64_t height, int64_t width,
                 double scale, int64_t samples, bool aligned, std::optional<Tensor> images,
                 const std::string& mode) {
  require_choice("mode", mode, {"avg", "max"});
  const Boxes boxes{corners, box_images(corners, counts, images), scale};
  const Bins bins = {height, width};
  check_boxes(x, boxes, bins);
  const BinSampling sampling{std::max<int64_t>(samples, 0), aligned, mode == "max"};
  return in_f32(require_real(x),
                [&](Tensor wide) { return channels_first(aligned_bins(wide, boxes, bins, sampling)); });
}

Tensor roi_pool(Tensor x, Tensor corners, std::optional<Tensor> counts, int64_t height, int64_t width,
                double scale, std::optional<Tensor> images) {
  const Boxes boxes{corners, box_images(corners, counts, images), scale};
  const Bins bins = {height, width};
  check_boxes(x, boxes, bins);
  return in_f32(require_real(x), [&](Tensor wide) {
    const std::array runs = {pixel_run(wide, boxes, bins, 0), pixel_run(wide, boxes, bins, 1)};
    const Tensor image = image_of(x, boxes);
    const auto update = [&](Tensor so_far, const Sides& steps) {
      Points points{image, {}};
      for (const int side : {0, 1}) {
        const auto [start, count] = runs[side];
        points.positions.push_back(
            where(greater_than(count, 0), start + minimum(steps[side], count - 1), -1));
      }
      return maximum(so_far, pixels_at(wide, points));
    };
    const Tensor initial = filled_bins(wide, boxes, bins, Scalar::lowest(wide.dtype()));
    return channels_first(fold_over_steps(initial, {runs[0].second, runs[1].second}, update));
  });
}

void add_box_pooling_rules(Rules& rules) {
  rules.add("roi_align", roi_align, "x", "boxes", "boxes_num", arg("pooled_height") = 1,
            arg("pooled_width") = 1, arg("spatial_scale") = 1.0, arg("sampling_ratio") = -1,
            arg("aligned") = false, "batch_indices", arg("mode") = "avg");
  rules.add("roi_pool", roi_pool, "x", "boxes", "boxes_num", arg("pooled_height") = 1,
            arg("pooled_width") = 1, arg("spatial_scale") = 1.0, "batch_indices");
}

}  // namespace primfuse
