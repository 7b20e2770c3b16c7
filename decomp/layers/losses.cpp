#include "decomp/activations.h"
#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/gradients/stated.h"
#include "decomp/indexing.h"
#include "decomp/layers.h"
#include "decomp/operands.h"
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

/// The label in the dtype that the input is computed in.
Tensor label_for(Tensor input, Tensor label) {
  require_shape_of(require_real(label), require_real(input), "the label");
  return cast(label, compute_type(input.dtype()));
}

/// From the logarithms of the chances of yes and no.
Tensor binary_cross_entropy(Tensor label, Tensor log_yes, Tensor log_no) {
  const Tensor if_no = (label - 1) * log_no;
  return multiply_add(-label, log_yes, if_no);
}

Tensor kldiv_loss(Tensor x, Tensor label, const std::string& reduction, bool log_target) {
  return in_f32(x, [&](Tensor wide) {
    const Tensor losses = kl_divergence(wide, label, log_target);
    if (reduction == "none") return losses;
    if (reduction == "mean") return mean(losses);
    if (reduction == "sum") return sum(losses);
    if (reduction == "batchmean") return x.rank() == 0 ? losses : sum(losses) / x.dim(0);
    fail(R"(reduction must be "none", "mean", "sum" or "batchmean", got {})", quoted_text(reduction));
  });
}

Tensor nll_loss_rule(Tensor input, Tensor label, std::optional<Tensor> weight,
                     std::optional<int64_t> ignore_index, const std::string& reduction) {
  require_choice("reduction", reduction, {"none", "sum", "mean"});
  using enum LossReduction;
  return nll_loss(input, label,
                  {weight, ignore_index,
                   reduction == "none"  ? none
                   : reduction == "sum" ? sum
                                        : mean});
}

/// The softmax, and the loss with an extent of 1 along the axis. A label is a class, or a soft one the
/// chances of all.
std::tuple<Tensor, Tensor> cross_entropy_with_softmax(Tensor input, Tensor label, bool soft_label,
                                                      bool use_softmax, int64_t ignore_index, int64_t axis) {
  const Tensor wide = widened(require_real(input));
  const Tensor logarithms = use_softmax ? log_softmax(wide, axis) : log(wide);
  const Tensor chances = use_softmax ? softmax(input, axis) : input;
  if (soft_label) {
    const Tensor weights = label_for(input, label);
    return {chances,
            cast(-sum(where(weights == 0, 0, weights * logarithms), {axis}, keep_dims), input.dtype())};
  }
  const Tensor classes =
      cast(require_integer(label.rank() < input.rank() ? unsqueeze(label, {axis}) : label, "the label"),
           DType::i64);
  const Tensor ignored = classes == ignore_index;
  const Tensor index =
      where(ignored, 0, without_wrapping(classes, input.dim(resolve_axis(axis, input.rank()))));
  return {chances, cast(where(ignored, 0, -gather_elements(logarithms, index, axis)), input.dtype())};
}

}  // namespace

Tensor nll_loss(Tensor log_probabilities, Tensor target, const LossOptions& options) {
  check_target(require_real(log_probabilities), target);
  target = cast(target, DType::i64);
  const Tensor ignored = options.ignored_target ? equal(target, *options.ignored_target)
                                                : full(target.graph(), target.shape(), false, DType::boolean);
  const Tensor label = where(ignored, 0, without_wrapping(target, log_probabilities.dim(1)));
  const Tensor picked = squeeze(gather_elements(log_probabilities, unsqueeze(label, {1}), 1), {1});
  return in_f32(picked, [&](Tensor wide) {
    const Tensor weight = weights_of(label, widened(log_probabilities), options.class_weights);
    const Tensor losses = where(ignored, 0, -wide * weight);
    if (options.reduction == LossReduction::none) return losses;
    const Tensor total = sum(losses);
    return options.reduction == LossReduction::sum ? total : total / sum(where(ignored, 0, weight));
  });
}

Tensor bce_loss(Tensor input, Tensor label) {
  label = label_for(input, label);
  return in_f32(input, [&](Tensor p) {
    // The gradient still leads away from a p of 0 or 1, as in Paddle.
    const auto bounded = [&](Tensor logarithm, bool is_of_p) {
      return with_derivative(maximum(logarithm, -100), p, [is_of_p](const Backward& at) {
        return is_of_p ? at.g / maximum(at.x[0], 1e-12) : at.g / minimum(at.x[0] - 1, -1e-12);
      });
    };
    const Tensor log_yes = bounded(log(p), true);
    return binary_cross_entropy(label, log_yes, bounded(log1p(-p), false));
  });
}

Tensor log_loss(Tensor input, Tensor label, double epsilon) {
  label = label_for(input, label);
  return in_f32(input, [&](Tensor p) {
    const Tensor log_yes = log(p + epsilon);
    return binary_cross_entropy(label, log_yes, log(1 - p + epsilon));
  });
}

std::tuple<Tensor, Tensor> huber_loss(Tensor input, Tensor label, double delta) {
  label = label_for(input, label);
  const Tensor residual = label - widened(input);
  const Tensor size = abs(residual);
  const Tensor quadratic = residual * 0.5 * residual;
  const Tensor linear = (size - delta / 2) * delta;
  return {cast(where(less_equal(size, delta), quadratic, linear), input.dtype()),
          cast(residual, input.dtype())};
}

Tensor kl_divergence(Tensor input, Tensor label, bool log_target) {
  label = label_for(input, label);
  return in_f32(input, [&](Tensor wide) {
    const Tensor chance = log_target ? exp(label) : label, is_empty = less_equal(chance, 0);
    const Tensor loss = chance * ((log_target ? label : log(where(is_empty, 1, label))) - wide);
    return where(is_empty, 0, loss);
  });
}

Tensor sigmoid_cross_entropy_with_logits(Tensor x, Tensor label, std::optional<Tensor> pos_weight,
                                         bool normalize, int64_t ignore_index) {
  label = label_for(x, label);
  return in_f32(x, [&](Tensor logit) {
    // (1 - label) x + w softplus(-x), with the terms that are linear in x gathered, so that they do not
    // cancel.
    const Tensor weight = full_like(logit, pos_weight ? TensorLike(require_real(*pos_weight)) : 1);
    const Tensor negative = less_than(logit, 0);
    const Tensor slope = where(negative, 1 - weight, 1) - label;
    const Tensor tail = weight * log1p(exp(-abs(logit)));
    const Tensor counts = not_equal(label, ignore_index);
    // The pieces have kinks at 0, though their sum has none.
    const Tensor all = differentiated_as(multiply_add(slope, logit, tail), [&] {
      const Tensor linear = (1 - label) * logit;
      return multiply_add(weight, softplus(-logit), linear);
    });
    const Tensor losses = where(counts, all, 0);
    return normalize ? losses / maximum(sum(cast(counts, logit.dtype()), {}, keep_dims), 1) : losses;
  });
}

void add_loss_rules(Rules& rules) {
  rules.add("bce_loss", bce_loss, "input", "label");
  rules.add("cross_entropy_with_softmax", cross_entropy_with_softmax, "input", "label",
            arg("soft_label") = false, arg("use_softmax") = true, arg("ignore_index") = -100,
            arg("axis") = -1);
  rules.add("log_loss", log_loss, "input", "label", arg("epsilon") = 1e-4);
  rules.add("huber_loss", huber_loss, "input", "label", arg("delta") = 1.0);
  rules.add("kldiv_loss", kldiv_loss, "x", "label", arg("reduction") = "mean", arg("log_target") = false);
  rules.add("sigmoid_cross_entropy_with_logits", sigmoid_cross_entropy_with_logits, "x", "label",
            "pos_weight", arg("normalize") = false, arg("ignore_index") = -100);
  rules.add("nll_loss", nll_loss_rule, "input", "label", "weight", arg("ignore_index") = -100,
            arg("reduction") = "mean");
}

}  // namespace primfuse
