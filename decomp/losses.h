#pragma once

#include <optional>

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

}  // namespace primfuse
