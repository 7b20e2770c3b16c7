// Paddle's ops that make and decode boxes.

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "decomp/detection/corners.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/ops.h"

namespace primfuse {
namespace {

Tensor vector_of_reals(Tensor like, const std::vector<double>& values) {
  std::vector<Scalar> elements;
  for (const double value : values) elements.push_back(Scalar::real(value, like.dtype()));
  return assign_value(like.graph(), {std::ssize(values)}, like.dtype(), elements);
}

/// Each target in terms of each prior: [targets, priors, 4].
Tensor encoded(const Corners& priors, Tensor target_boxes) {
  const Corners targets =
      Corners::of(unsqueeze(require_rank(target_boxes, 2, "target_box"), {1}), priors.margin);
  const Tensor width = priors.width(), height = priors.height();
  return stack({((targets.left + targets.right) / 2 - (priors.left + width / 2)) / width,
                ((targets.top + targets.bottom) / 2 - (priors.top + height / 2)) / height,
                log(abs(targets.width() / width)), log(abs(targets.height() / height))},
               -1);
}

/// In decoding, the priors repeat along `axis` of the targets.
Tensor box_coder(Tensor prior_box, std::optional<Tensor> variances, Tensor target_box,
                 const std::string& code_type, bool normalized, int axis,
                 const std::vector<double>& variance) {
  require_choice("code_type", code_type, {"encode_center_size", "decode_center_size"});
  const int margin = normalized ? 0 : 1;
  const Tensor priors = require_rank(prior_box, 2, "prior_box");
  const Tensor factors =
      variances ? *variances : vector_of_reals(priors, variance.empty() ? std::vector(4, 1.0) : variance);
  if (code_type == "encode_center_size") return encoded(Corners::of(priors, margin), target_box) / factors;
  if (axis != 0 && axis != 1) fail("axis must be 0 or 1, got {}", axis);
  const Tensor changes =
      require_rank(target_box, 3, "target_box") * (variances ? unsqueeze(factors, {axis}) : factors);
  return moved_by(Corners::of(unsqueeze(priors, {axis}), margin), changes,
                  std::numeric_limits<double>::infinity())
      .joined();
}

/// 1, and then each new ratio and perhaps its reciprocal.
std::vector<double> distinct_ratios(const std::vector<double>& listed, bool flip) {
  std::vector<double> ratios = {1};
  for (const double ratio : listed) {
    if (std::ranges::any_of(ratios, [&](double known) { return std::abs(known - ratio) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

/// The anchors of SSD for each pixel of `input`, as fractions of the image, and their variances.
std::tuple<Tensor, Tensor> prior_box(Tensor input, Tensor image, const std::vector<double>& min_sizes,
                                     const std::vector<double>& max_sizes,
                                     const std::vector<double>& aspect_ratios,
                                     const std::vector<double>& variances, bool flip, bool clips,
                                     double step_w, double step_h, double offset, bool largest_second) {
  require_rank(require_real(input), 4, "the input");
  require_rank(image, 4, "the image");
  if (!max_sizes.empty() && max_sizes.size() != min_sizes.size())
    fail("needs a max size for each min size, or none");
  std::vector<double> widths, heights;
  for (size_t i = 0; i < min_sizes.size(); ++i) {
    const auto first = std::ssize(widths);
    for (const double ratio : distinct_ratios(aspect_ratios, flip)) {
      widths.push_back(min_sizes[i] * std::sqrt(ratio));
      heights.push_back(min_sizes[i] / std::sqrt(ratio));
    }
    if (max_sizes.empty()) continue;
    for (std::vector<double>* sides : {&widths, &heights})
      sides->insert(largest_second ? sides->begin() + first + 1 : sides->end(),
                    std::sqrt(min_sizes[i] * max_sizes[i]));
  }
  const auto centres = [&](int axis, double step) {
    const Tensor cells = arange(input.graph(), 0, input.dim(axis), 1, input.dtype()) + offset;
    const bool has_steps = step_w != 0 && step_h != 0;
    return along_axis(has_steps ? cells * step / image.dim(axis) : cells / input.dim(axis), axis - 2, 3);
  };
  const Tensor boxes =
      Corners::around(centres(3, step_w), centres(2, step_h), vector_of_reals(input, widths) / image.dim(3),
                      vector_of_reals(input, heights) / image.dim(2))
          .joined();
  return {clips ? clip(boxes, 0, 1) : boxes, broadcast_to(vector_of_reals(input, variances), boxes.shape())};
}

/// The boxes [batch, anchors * cells, 4] and the scores [batch, anchors * cells, classes] of a YOLO head.
/// Both are 0 where the confidence is too low.
std::tuple<Tensor, Tensor> yolo_box(Tensor x, Tensor image_sizes, const std::vector<double>& anchors,
                                    int64_t classes, double least_confidence, int64_t downsample_ratio,
                                    bool clips, double scale, bool iou_aware, double iou_weight) {
  require_rank(require_real(x), 4, "x");
  const int64_t count = std::ssize(anchors) / 2;
  const Tensors parts = split(x, {iou_aware ? count : 0, count * (5 + classes)}, 1);
  const Tensors fields =
      split(move_axis(split_axis(parts[1], 1, count), 2, -1), {1, 1, 1, 1, 1, classes}, -1);
  Tensor confidence = sigmoid(fields[4]);
  if (iou_aware)
    confidence = elementwise_pow(confidence, 1 - iou_weight) *
                 elementwise_pow(sigmoid(unsqueeze(parts[0], {-1})), iou_weight);

  const Tensor sizes = cast(require_shape(image_sizes, {x.dim(0), 2}, "img_size"), x.dtype());
  const Tensors anchor_sides = unbind(reshape(vector_of_reals(x, anchors), {count, 2}), 1);
  const auto ends = [&](int field) {  // 0 for x, and 1 for y.
    const Dim cells = x.dim(3 - field);
    const Tensor image = along_axis(unbind(sizes, 1)[1 - field], 0, 5);
    const Tensor cell = along_axis(arange(x.graph(), 0, cells, 1, x.dtype()), 3 - field, 5);
    const Tensor centre = (cell + sigmoid(fields[field]) * scale - 0.5 * (scale - 1)) * image / cells;
    const Tensor half = exp(fields[2 + field]) * along_axis(anchor_sides[field], 1, 5) * image /
                        (2 * downsample_ratio * cells);
    return clips ? Tensors{maximum(centre - half, 0), minimum(centre + half, image - 1)}
                 : Tensors{centre - half, centre + half};
  };
  const Tensors across = ends(0), down = ends(1);
  const auto listed = [&](Tensor each) {
    return flatten(where(confidence < least_confidence, 0, each), 1, 3);
  };
  return {listed(concat({across[0], down[0], across[1], down[1]}, -1)),
          listed(confidence * sigmoid(fields[5]))};
}

/// The boxes of each level of a feature pyramid, then how many of them each image has, and last the position
/// of each box among those of all levels.
Tensors distribute_fpn_proposals(Tensor boxes, std::optional<Tensor> counts, int min_level, int max_level,
                                 int refer_level, int refer_scale, bool pixel_offset) {
  constexpr int most_levels = 64;
  if (min_level > max_level || int64_t{max_level} - min_level >= most_levels)
    fail("needs from 1 to {} levels, got {} to {}", most_levels, min_level, max_level);
  const Tensor side = sqrt(Corners::of(require_rank(boxes, 2, "the boxes"), pixel_offset ? 1 : 0).area());
  const Tensor level =
      clip(cast(floor(log2(side / refer_scale + 1e-6) + refer_level), DType::i32), min_level, max_level);
  const Tensor own = counts ? cast(*counts, DType::i64) : vector_of(boxes.graph(), {boxes.dim(0)});
  const Tensor ends = unsqueeze(cumsum(require_rank(own, 1, "rois_num"), 0), {1}),
               place = arange(boxes.graph(), 0, boxes.dim(0));
  const Tensor in_image = (place < ends) & (place >= ends - unsqueeze(own, {1}));
  Tensors selected, selected_counts;
  for (int each = min_level; each <= max_level; ++each) {
    selected.push_back(gather(boxes, positions_of(level == each)));
    selected_counts.push_back(sum(cast(in_image & (level == each), DType::i32), {1}));
  }
  return concatenated(concatenated(selected, selected_counts),
                      {unsqueeze(cast(argsort(argsort(level)), DType::i32), {1})});
}

}  // namespace

Corners Corners::of(Tensor boxes, int margin) {
  require_real(boxes).graph().constraints().require_equal(boxes.dim(-1), 4, "a box needs 4 numbers, got {}",
                                                          boxes.type());
  const Tensors sides = unbind(boxes, -1);
  return {sides[0], sides[1], sides[2], sides[3], margin};
}

Corners Corners::around(Tensor x, Tensor y, Tensor width, Tensor height, int margin) {
  return {x - width / 2, y - height / 2, x + width / 2 - margin, y + height / 2 - margin, margin};
}

Tensor Corners::joined() const { return stack(broadcast_tensors({left, top, right, bottom}), -1); }

Tensor Corners::width() const { return margin == 0 ? right - left : right - left + margin; }
Tensor Corners::height() const { return margin == 0 ? bottom - top : bottom - top + margin; }
Tensor Corners::area() const { return where((right < left) | (bottom < top), 0, width() * height()); }

Tensor overlap(const Corners& a, const Corners& b) {
  const Tensor shared = Corners{maximum(a.left, b.left), maximum(a.top, b.top), minimum(a.right, b.right),
                                minimum(a.bottom, b.bottom), a.margin}
                            .area();
  const Tensor first = a.area();
  return where(shared > 0, shared / (first + b.area() - shared), 0);
}

Corners moved_by(const Corners& boxes, Tensor changes, double most_growth) {
  const Corners change = Corners::of(changes);
  const Tensor width = boxes.width(), height = boxes.height();
  const Tensor x = change.left * width + (boxes.left + width / 2),
               y = change.top * height + (boxes.top + height / 2);
  const Tensor wider = exp(minimum(change.right, most_growth)) * width;
  return Corners::around(x, y, wider, exp(minimum(change.bottom, most_growth)) * height, boxes.margin);
}

void add_box_rules(Rules& rules) {
  rules.add("box_coder", box_coder, "prior_box", "prior_box_var", "target_box",
            arg("code_type") = "encode_center_size", arg("box_normalized") = true, arg("axis") = 0,
            arg("variance") = Ints{});
  rules.add("prior_box", prior_box, "input", "image", "min_sizes", arg("max_sizes") = Ints{},
            arg("aspect_ratios") = Ints{}, arg("variances") = std::vector{0.1, 0.1, 0.2, 0.2},
            arg("flip") = true, arg("clip") = true, arg("step_w") = 0.0, arg("step_h") = 0.0,
            arg("offset") = 0.5, arg("min_max_aspect_ratios_order") = false);
  rules.add("yolo_box", yolo_box, "x", "img_size", "anchors", arg("class_num") = 1, arg("conf_thresh") = 0.01,
            arg("downsample_ratio") = 32, arg("clip_bbox") = true, arg("scale_x_y") = 1.0,
            arg("iou_aware") = false, arg("iou_aware_factor") = 0.5);
  rules.add("distribute_fpn_proposals", distribute_fpn_proposals, "fpn_rois", "rois_num", "min_level",
            "max_level", "refer_level", "refer_scale", arg("pixel_offset") = true);
}

}  // namespace primfuse
