// Non-maximum suppression: of boxes that overlap, the one with the best score stays.

#include <cmath>
#include <tuple>

#include "decomp/detection/corners.h"
#include "decomp/families.h"
#include "decomp/indexing/positions.h"
#include "decomp/operands.h"
#include "decomp/ops.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// x[..., index] for each row. The leading axes of the two broadcast.
Tensor take_in_rows(Tensor x, Tensor index) {
  const Shape rows = concatenated(subshape(x.shape(), 0, x.rank() - 1), {1});
  const Tensor starts =
      prim::reshape(arange(x.graph(), 0, element_count(rows), 1, DType::i32), rows) * x.dim(-1);
  return prim::gather_clamped(flatten(x, 0, -1), starts + cast(index, DType::i32), 0);
}

Tensor count_in_rows(Tensor mask) { return sum(cast(mask, DType::i32), {-1}, keep_dims); }

/// Elements of rows, best first. The rows are filled up to one length.
struct Ranking {
  Tensor index, score;
  Tensor is_there;
};

/// Of each row, at most `most` of the elements that pass, unless that is negative.
Ranking best_of(Tensor scores, Tensor passes, int64_t most) {
  const Tensor counts = count_in_rows(passes);
  const Dim limit = most < 0 ? scores.dim(-1) : min(scores.dim(-1), most);
  const bool all_pass = passes.uniform() && passes.uniform()->as_integer() != 0;
  const Dim length = all_pass ? limit : find_dim(clip(max(counts), 0, limit), 0, limit);
  const auto [score, index] = topk(where(passes, scores, Scalar::lowest(scores.dtype())), length);
  return {index, score, cast(coordinates(index, -1), DType::i32) < counts};
}

Corners ranked(const Corners& boxes, Tensor index) {
  return boxes.each([&](Tensor side) { return take_in_rows(side, index); });
}

/// Which boxes stay, in rows that have the best first. Each iteration takes the best one left in every row,
/// and drops those that overlap it. So there are as many iterations as a row keeps boxes, which is `most` at
/// most.
Tensor survivors(const Corners& boxes, Tensor is_there, const TensorLike& threshold, const TensorLike& most) {
  Graph& graph = is_there.graph();
  const Dim length = is_there.dim(-1);
  const Tensor place = cast(coordinates(is_there, -1), DType::i32), limit = full(graph, {}, most, DType::i64);
  const auto state = [&](Tensor alive, Tensor waits, Tensor done) {
    const Tensor next = min(where(waits, place, length), {-1}, keep_dims);
    return Tensors{(min(next) < length) & (done < limit), alive, next};
  };
  const Tensors last = loop(
      graph, {.condition = 0}, state(is_there, is_there, full_like(limit, 0)), {}, [&](const Iteration& at) {
        const Tensor current = at.carried[2], is_later = place > current;
        const Tensor alive =
            at.carried[1] & ~(is_later & (overlap(boxes, ranked(boxes, current)) > threshold));
        return state(alive, alive & is_later, at.index + 1);
      });
  return last[1] & (place < last[2]);
}

/// As [batch, 1, boxes], beside scores of [batch, classes, boxes].
Corners boxes_for(Tensor boxes, Tensor scores, int margin) {
  require_rank(require_real(scores), 3, "the scores");
  return Corners::of(
      unsqueeze(widened(require_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "the boxes")), {1}), margin);
}

/// ONNX's op, which gives the image, the class and the box of each that stays. A box has any two opposite
/// corners, or its centre and its size.
Tensor non_max_suppression(Tensor boxes, Tensor scores, Tensor max_per_class, Tensor iou_threshold,
                           std::optional<Tensor> score_threshold, bool center_point_box) {
  const auto [a, b, c, d, margin] = boxes_for(boxes, scores, 0);
  const Corners corners = center_point_box
                              ? Corners::around(a, b, c, d)
                              : Corners{minimum(a, c), minimum(b, d), maximum(a, c), maximum(b, d)};
  const auto scalar = [](Tensor x, DType dtype) { return cast(reshape(x, {}), dtype); };
  const Tensor wide = widened(scores), most = scalar(max_per_class, DType::i64);
  const Tensor passes = score_threshold ? wide > scalar(*score_threshold, wide.dtype())
                                        : full(wide.graph(), wide.shape(), true, DType::boolean);
  const Ranking best = best_of(wide, passes, -1);
  const Tensor stays =
      survivors(ranked(corners, best.index), best.is_there, scalar(iou_threshold, a.dtype()), most);

  const Dim length = stays.dim(2), each = most.data() ? max(min(most.data()->front(), length), 0) : length;
  const Tensor positions = positions_of(stays, stays.dim(0) * stays.dim(1) * each), row = positions / length;
  return stack({row / stays.dim(1), row % stays.dim(1),
                prim::gather_clamped(flatten(best.index, 0, -1), positions, 0)},
               1);
}

/// The positions of the boxes that stay, which come best first.
Tensor nms(Tensor boxes, double threshold) {
  const Corners corners = Corners::of(widened(require_rank(boxes, 2, "x")));
  return positions_of(
      survivors(corners, full(boxes.graph(), {boxes.dim(0)}, true, DType::boolean), threshold, max_extent));
}

/// Rows of (class, score, box), each box's position among those of all images, and each image's count.
using Detections = std::tuple<Tensor, Tensor, Tensor>;

Ranking best_of_classes(Tensor scores, double threshold, int64_t most, int64_t background) {
  const Tensor wide = widened(scores);
  return best_of(wide, (wide > threshold) & (coordinates(wide, 1) != background), most);
}

/// Keeps the `most` best of each image. They go by class and then by score, or by score alone.
Detections detections_of(Tensor boxes, const Ranking& found, int64_t most, bool by_class) {
  const Ranking best = best_of(flatten(found.score, 1, 2), flatten(found.is_there, 1, 2), most);
  const Tensor picks =
      by_class ? sort(where(best.is_there, cast(best.index, DType::i32), max_extent)) : best.index;
  const Tensor positions = positions_of(best.is_there);
  const auto picked = [&](Tensor each) {
    return gather(flatten(take_in_rows(flatten(each, 1, 2), picks), 0, 1), positions);
  };
  const Tensor label = picked(broadcast_to(coordinates(found.index, 1), found.index.shape()));
  const Tensor index = picked(found.index + coordinates(found.index, 0) * boxes.dim(1));
  const auto column = [&](Tensor each) {
    return reshape(cast(each, boxes.dtype()), {index.dim(0), 1}, true);
  };
  return {concat({column(label), column(picked(found.score)), gather(flatten(boxes, 0, 1), index)}, 1),
          unsqueeze(cast(index, DType::i32), {1}), squeeze(count_in_rows(best.is_there), {1})};
}

void require_fixed_threshold(double eta) {
  if (eta < 1) fail("takes no threshold that adapts, so eta must be 1, got {}", eta);
}

/// `rois_num` has no bearing on scores of three axes.
Detections multiclass_nms(Tensor boxes, Tensor scores, std::optional<Tensor> /*rois_num*/,
                          double score_threshold, int64_t nms_top_k, int64_t keep_top_k, double nms_threshold,
                          bool normalized, double eta, int64_t background) {
  require_fixed_threshold(eta);
  const Corners corners = boxes_for(boxes, scores, normalized ? 0 : 1);
  Ranking found = best_of_classes(scores, score_threshold, nms_top_k, background);
  found.is_there = survivors(ranked(corners, found.index), found.is_there, nms_threshold,
                             keep_top_k < 0 ? max_extent : keep_top_k);
  return detections_of(boxes, found, keep_top_k, true);
}

/// Lowers each score by the box's overlap with better ones, in the place of dropping it.
Detections matrix_nms(Tensor boxes, Tensor scores, double score_threshold, int64_t nms_top_k,
                      int64_t keep_top_k, double post_threshold, bool use_gaussian, double sigma,
                      int64_t background, bool normalized) {
  const Corners corners = boxes_for(boxes, scores, normalized ? 0 : 1);
  Ranking found = best_of_classes(scores, score_threshold, nms_top_k, background);
  const Tensor rows = flatten(ranked(corners, found.index).joined(), 0, 1);
  // One class at a time, since the overlaps are a square.
  const Tensors decays = loop(boxes.graph(), {rows.dim(0)}, {}, {rows}, [&](const Iteration& at) {
    const Corners own = Corners::of(unsqueeze(at.slices[0], {1}), corners.margin);
    const Tensor all = overlap(own, Corners::of(at.slices[0], corners.margin)),
                 is_better = diagonal_offsets(all) < 0;
    const Tensor worst = max(where(is_better, all, 0), {1});
    const Tensor decay = use_gaussian ? exp((worst * worst - all * all) * sigma) : (1 - all) / (1 - worst);
    return Tensors{min(where(is_better & (decay < 1), decay, 1), {1})};
  });
  found.score = found.score * prim::reshape(decays[0], found.score.shape());
  found.is_there = found.is_there & (found.score > post_threshold);
  return detections_of(boxes, found, keep_top_k, false);
}

/// The boxes of a region proposal network, their scores, and each image's count. An image without any gets
/// one of zeros.
Detections generate_proposals(Tensor scores, Tensor deltas, Tensor image_sizes, Tensor anchors,
                              Tensor variances, int64_t pre_nms_top_n, int64_t post_nms_top_n,
                              double threshold, double min_size, double eta, bool pixel_offset) {
  require_fixed_threshold(eta);
  const Tensor flat = flatten(channels_last(require_rank(scores, 4, "the scores")), 1, 3);
  const Dim count = flat.dim(1);
  const auto [score, index] = topk(flat, pre_nms_top_n > 0 ? min(count, pre_nms_top_n) : count);
  const auto of_anchors = [&](Tensor each) { return gather(prim::reshape(each, {count, 4}), index); };
  const Tensor all_changes = prim::reshape(channels_last(deltas), {flat.dim(0) * count, 4});
  const Tensor changes = gather(all_changes, index + coordinates(index, 0) * count);
  const Corners moved = moved_by(Corners::of(of_anchors(anchors), pixel_offset ? 1 : 0),
                                 changes * of_anchors(variances), std::log(1000.0 / 16));

  const Tensors sizes = split(require_shape(image_sizes, {flat.dim(0), 2}, "im_shape"), {1, 1}, 1);
  const auto within = [&](Tensor side, int axis) {
    return maximum(minimum(side, sizes[axis] - moved.margin), 0);
  };
  const Corners boxes{within(moved.left, 1), within(moved.top, 0), within(moved.right, 1),
                      within(moved.bottom, 0), moved.margin};
  Tensor stays = minimum(boxes.width(), boxes.height()) >= std::max(min_size, 1.0);
  if (threshold > 0)
    stays = survivors(boxes, stays, threshold, post_nms_top_n > 0 ? post_nms_top_n : max_extent);

  const Tensor listed = stays | (~any(stays, {1}, keep_dims) & (coordinates(stays, 1) == 0));
  const Tensor positions = positions_of(listed);
  const auto rows_of = [&](Tensor each) {
    return gather(flatten(where(unsqueeze(stays, {-1}), each, 0), 0, 1), positions);
  };
  return {rows_of(boxes.joined()), rows_of(unsqueeze(score, {-1})), squeeze(count_in_rows(listed), {1})};
}

}  // namespace

void add_suppression_rules(Rules& rules) {
  rules.add("non_max_suppression", non_max_suppression, "boxes", "scores", "max_per_class", "iou_threshold",
            "score_threshold", arg("center_point_box") = false);
  rules.add("nms", nms, "x", arg("threshold") = 1.0);
  rules.add("multiclass_nms3", multiclass_nms, "bboxes", "scores", "rois_num", "score_threshold", "nms_top_k",
            "keep_top_k", arg("nms_threshold") = 0.3, arg("normalized") = true, arg("nms_eta") = 1.0,
            arg("background_label") = 0);
  rules.add("matrix_nms", matrix_nms, "bboxes", "scores", "score_threshold", "nms_top_k", "keep_top_k",
            arg("post_threshold") = 0.0, arg("use_gaussian") = false, arg("gaussian_sigma") = 2.0,
            arg("background_label") = 0, arg("normalized") = true);
  rules.add("generate_proposals", generate_proposals, "scores", "bbox_deltas", "im_shape", "anchors",
            "variances", "pre_nms_top_n", "post_nms_top_n", "nms_thresh", "min_size", arg("eta") = 1.0,
            arg("pixel_offset") = true);
}

}  // namespace primfuse
