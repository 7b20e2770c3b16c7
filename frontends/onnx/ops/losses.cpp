#include "decomp/layers/losses.h"

#include "decomp/elementwise/activations.h"
#include "decomp/elementwise/elementwise.h"
#include "frontends/onnx/importers.h"

namespace primfuse {
namespace {

Tensor loss_of(const OnnxNode& n, Tensor log_probabilities) {
  LossOptions options;
  options.class_weights = n.optional_input(2);
  if (n.has("ignore_index")) options.ignored_target = n.integer("ignore_index");
  const std::string reduction = n.choice("reduction", {"none", "sum", "mean"}, "mean");
  if (reduction == "none") options.reduction = LossReduction::none;
  if (reduction == "sum") options.reduction = LossReduction::sum;
  return nll_loss(log_probabilities, n.input(1), options);
}

Tensor negative_log_likelihood_loss_v12(const OnnxNode& n) { return loss_of(n, n.input(0)); }

Tensors softmax_cross_entropy_loss_v12(const OnnxNode& n) {
  const Tensor scores = n.input(0);
  const Tensor log_probabilities = log_softmax(widened(scores), 1);
  return {cast(loss_of(n, log_probabilities), scores.dtype()), cast(log_probabilities, scores.dtype())};
}

}  // namespace

void add_loss_importers(Importers& ops) {
  ops.add("NegativeLogLikelihoodLoss", since(12), inputs(2, 3), negative_log_likelihood_loss_v12);
  ops.add("SoftmaxCrossEntropyLoss", since(12), inputs(2, 3), softmax_cross_entropy_loss_v12);
}

}  // namespace primfuse
