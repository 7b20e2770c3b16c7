#include "decomp/losses.h"

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/positions.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"

namespace primfuse {
namespace {

void check_target(Tensor scores, Tensor target) {
  const auto message = [&] {
    return fmt::format("needs scores [n, classes, ...] and integer targets [n, ...], got {} and {}",
                       scores.type(), target.type());
  };
  if (scores.rank() < 2 || target.rank() != scores.rank() - 1 || !is_integer(target.dtype())) {
    fail("{}", message());
  }
  const Shape samples = without_axes(scores.shape(), {1});
  for (int axis = 0; axis < target.rank(); ++axis) {
    scores.graph().constraints().require(Constraint::Kind::equal, target.dim(axis), samples[axis], message);
  }
}

Tensor weights_of(Tensor label, Tensor scores, const std::optional<Tensor>& class_weights) {
  if (!class_weights) return full(label.graph(), label.shape(), 1, scores.dtype());
  const auto message = [&] {
    return fmt::format("needs a weight for each class of {}, got {}", scores.type(), class_weights->type());
  };
  if (class_weights->rank() != 1) fail("{}", message());
  label.graph().constraints().require(Constraint::Kind::equal, class_weights->dim(0), scores.dim(1), message);
  return cast(gather(*class_weights, label), scores.dtype());
}

}  // namespace

Tensor nll_loss(Tensor log_probabilities, Tensor target, const LossOptions& options) {
  check_target(require_real(log_probabilities), target);
  target = cast(target, DType::i64);
  const Tensor ignored = options.ignored_target ? equal(target, *options.ignored_target)
                                                : full(target.graph(), target.shape(), false, DType::boolean);
  // A gather would count a negative target from the end, so it is moved out of range.
  const Tensor label = where(ignored, 0, where(less_than(target, 0), log_probabilities.dim(1), target));
  const Tensor picked = squeeze(gather_elements(log_probabilities, unsqueeze(label, {1}), 1), {1});
  return in_f32(picked, [&](Tensor wide) {
    const Tensor weight = weights_of(label, widened(log_probabilities), options.class_weights);
    const Tensor losses = where(ignored, 0, -wide * weight);
    if (options.reduction == LossReduction::none) return losses;
    const Tensor total = sum(losses);
    return options.reduction == LossReduction::sum ? total : total / sum(where(ignored, 0, weight));
  });
}

}  // namespace primfuse
