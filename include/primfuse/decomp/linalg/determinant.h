#pragma once

#include "ir/graph.h"

namespace primfuse {

/// Of each square matrix in the last two axes, computed in f64.
Tensor det(Tensor x);

}  // namespace primfuse
