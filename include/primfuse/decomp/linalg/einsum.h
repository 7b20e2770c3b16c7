#pragma once

#include <string_view>

#include "ir/graph.h"

namespace primfuse {

/// NumPy's einsum, with ellipses, diagonals and implicit outputs. Operands are contracted from left to right.
Tensor einsum(std::string_view equation, const Tensors& operands);

}  // namespace primfuse
