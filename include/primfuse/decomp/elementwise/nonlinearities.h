#pragma once

#include "ir/graph.h"

// Activations that are plain functions only, with no rule of their own.

namespace primfuse {

/// x * slope where x is negative. The slope broadcasts to x.
Tensor prelu(Tensor x, Tensor slope);
/// scale * elu(x, alpha)
Tensor selu(Tensor x, double scale, double alpha);
/// alpha * (exp(x / alpha) - 1) where x is negative.
Tensor celu(Tensor x, double alpha);
/// x * tanh(softplus(x))
Tensor mish(Tensor x);
/// x * sigmoid(alpha * x)
Tensor swish(Tensor x, double alpha);
/// x where it is above the threshold, otherwise 0, also for NaN.
Tensor thresholded_relu(Tensor x, double threshold);
/// Moves x towards 0 by `bias` where |x| is above the threshold, otherwise 0, also for NaN.
/// Integers are computed in f64 and truncated.
Tensor shrink(Tensor x, double threshold, double bias);

}  // namespace primfuse
