#pragma once

#include <optional>

#include "ir/graph.h"

namespace primfuse {

Tensor relu(Tensor x);
Tensor sigmoid(Tensor x);
Tensor silu(Tensor x);
/// x * sigmoid(alpha * x) * y. Without y, the two halves of the last axis of x take their places.
Tensor swiglu(Tensor x, std::optional<Tensor> y = {}, double alpha = 1);
/// The same with gelu(x) as the gate.
Tensor geglu(Tensor x, std::optional<Tensor> y = {}, bool approximate = false);
/// With erf, or with tanh if `approximate`.
Tensor gelu(Tensor x, bool approximate = false);
/// log(1 + exp(beta * x)) / beta, or x itself where beta * x is above a given threshold.
Tensor softplus(Tensor x, double beta = 1, std::optional<double> threshold = {});
Tensor softmax(Tensor x, int64_t axis = -1);
Tensor log_softmax(Tensor x, int64_t axis = -1);

}  // namespace primfuse
