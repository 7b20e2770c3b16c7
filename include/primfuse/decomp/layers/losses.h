#pragma once

#include <optional>
#include <tuple>

#include "ir/graph.h"

namespace primfuse {

/// The mean divides by the total weight of the targets that count.
enum class LossReduction { none, sum, mean };

struct LossOptions {
  std::optional<Tensor> class_weights;
  std::optional<int64_t> ignored_target;
  LossReduction reduction = LossReduction::mean;
};

/// The negative log likelihood of targets [n, ...] under log probabilities [n, classes, ...]. A target that
/// is neither a class nor ignored is an error at run time.
Tensor nll_loss(Tensor log_probabilities, Tensor target, const LossOptions& options);

// These give a loss for each element. A label has the shape of the input, and any real dtype.

/// The binary cross entropy of probabilities, with each logarithm at least -100.
Tensor bce_loss(Tensor input, Tensor label);
/// The binary cross entropy of probabilities, with `epsilon` added under each logarithm.
Tensor log_loss(Tensor input, Tensor label, double epsilon = 1e-4);
/// The loss, which is quadratic up to `delta` and then linear, and the residual label - input.
std::tuple<Tensor, Tensor> huber_loss(Tensor input, Tensor label, double delta = 1);
/// label * (log(label) - input), or 0 where the label is not positive. With `log_target`, the label is a
/// logarithm as the input is.
Tensor kl_divergence(Tensor input, Tensor label, bool log_target = false);
/// The binary cross entropy of sigmoid(x), or 0 where the label is `ignore_index`. As in Paddle's op,
/// `pos_weight` scales the term -log(sigmoid(x)) whatever the label. `normalize` divides by the number of
/// labels that count.
Tensor sigmoid_cross_entropy_with_logits(Tensor x, Tensor label, std::optional<Tensor> pos_weight = {},
                                         bool normalize = false, int64_t ignore_index = -100);

}  // namespace primfuse
