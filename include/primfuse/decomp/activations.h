#pragma once

#include <optional>
#include <string>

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

/// x limited to [0, 6].
Tensor relu6(Tensor x);
Tensor leaky_relu(Tensor x, double negative_slope = 0.02);
/// x where it is positive, otherwise alpha * (exp(x) - 1).
Tensor elu(Tensor x, double alpha = 1);
/// slope * x + offset, limited to [0, 1].
Tensor hardsigmoid(Tensor x, double slope = 0.2, double offset = 0.5);
Tensor hardswish(Tensor x);
/// x / (1 + |x|)
Tensor softsign(Tensor x);

/// x * slope where x is negative. By `mode`, there is one slope for "all", one for each "channel", or one for
/// each "element", which may broadcast.
Tensor prelu(Tensor x, Tensor slope, const std::string& data_format = "NCHW",
             const std::string& mode = "all");
/// scale * elu(x, alpha)
Tensor selu(Tensor x, double scale, double alpha);
/// alpha * (exp(x / alpha) - 1) where x is negative.
Tensor celu(Tensor x, double alpha);
/// x * tanh(softplus(x, 1, threshold))
Tensor mish(Tensor x, double threshold = 20);
/// x * sigmoid(alpha * x), which without alpha is silu.
Tensor swish(Tensor x, std::optional<double> alpha = {});
/// x where it is above the threshold, otherwise `value`, also for NaN.
Tensor thresholded_relu(Tensor x, double threshold = 1, double value = 0);
/// Moves x towards 0 by `bias` where |x| is above the threshold, otherwise 0, also for NaN.
/// Integers are computed in f64 and truncated.
Tensor shrink(Tensor x, double threshold, double bias);
/// These give 0 where |x| is at most the threshold. Elsewhere the soft one moves x towards 0 by that much.
Tensor hardshrink(Tensor x, double threshold = 0.5);
Tensor softshrink(Tensor x, double threshold = 0.5);
Tensor logsigmoid(Tensor x);
/// x - tanh(x)
Tensor tanh_shrink(Tensor x);
/// outer * tanh(inner * x)
Tensor stanh(Tensor x, double inner, double outer);
/// log(p / (1 - p)), where p is x limited to [epsilon, 1 - epsilon]. An epsilon of 0 leaves x as it is.
Tensor logit(Tensor x, double epsilon = 1e-6);
/// The maximum of each run of `group_size` elements along the axis.
Tensor maxout(Tensor x, int64_t group_size, int64_t axis = 1);

}  // namespace primfuse
