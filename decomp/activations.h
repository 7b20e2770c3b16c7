#pragma once

#include <optional>
#include <string>
#include <tuple>

#include "ir/graph.h"

namespace primfuse {

Tensor relu(Tensor x);
Tensor sigmoid(Tensor x);
Tensor silu(Tensor x);
/// With erf, or with tanh if `approximate`.
Tensor gelu(Tensor x, bool approximate = false);
/// log(1 + exp(beta * x)) / beta, or x itself where beta * x is above a given threshold.
Tensor softplus(Tensor x, double beta = 1, std::optional<double> threshold = {});
Tensor softmax(Tensor x, int64_t axis = -1);
Tensor log_softmax(Tensor x, int64_t axis = -1);

/// Dropout at inference: the result, and a u8 mask of ones. Throws Error unless `is_test`.
/// The mode "upscale_in_train" gives x, and "downgrade_in_infer" gives x * (1 - p).
std::tuple<Tensor, Tensor> dropout(Tensor x, std::optional<Tensor> seed_tensor, double p, bool is_test,
                                   const std::string& mode, int64_t seed, bool fix_seed);

}  // namespace primfuse
