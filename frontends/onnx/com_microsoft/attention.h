#pragma once

#include "frontends/onnx/node.h"

namespace primfuse {

/// Attention and QAttention, from the one product that gives the queries, the keys and the values. The past
/// and the second result stack keys and values.
Tensors attention_after_product(const OnnxNode& n, Tensor projected, const std::optional<Tensor>& mask,
                                const std::optional<Tensor>& past, const std::optional<Tensor>& bias);

}  // namespace primfuse
