#pragma once

#include <span>

#include "ir/graph.h"

namespace primfuse {

/// Tensors of more elements carry no data. Shape arithmetic needs a few times the rank.
inline constexpr int64_t max_data_size = 64;

/// What is known exactly of the elements of `op`'s result, which has `type`.
Facts infer_facts(const Op& op, std::span<const Tensor> operands, const TensorType& type);
/// The fact of that name, which holds even where the values of weights are hidden.
bool widens_weights(const Node& node, std::span<const Tensor> operands);

}  // namespace primfuse
