#pragma once

#include "ir/graph.h"

// Variants of relu, and the cheap stand-ins for sigmoid, silu and tanh.

namespace primfuse {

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

}  // namespace primfuse
