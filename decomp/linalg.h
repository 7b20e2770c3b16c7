#pragma once

#include "ir/graph.h"

namespace primfuse {

/// NumPy's matmul: leading axes broadcast, and a vector is a row on the left or a column on the right.
/// The flags swap the last two axes of an operand first.
Tensor matmul(Tensor x, Tensor y, bool transpose_x = false, bool transpose_y = false);

}  // namespace primfuse
