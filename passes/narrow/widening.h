#pragma once

#include <functional>

#include "ir/graph.h"

// A *widened* weight is one with Facts::widens_weights. Its *parts* are the views of constants that its
// pointwise ops start from, such as its codes and its scales. Kernels read only the parts from memory. So
// what would store the weight is done to its parts instead. Each function gives anything else back as it is.

namespace primfuse {

/// The same pointwise ops, on `change` of each part. The part has x's shape, since all views go beneath.
Tensor with_each_part(Tensor x, const std::function<Tensor(Tensor)>& change);

/// concat(widen(a), widen(b)) -> widen(concat(a, b)), where all pieces are widened alike.
Tensor concat_before_widening(Tensor concat);

/// pad(widen(a), value) -> where(inside, widen(pad(a)), value)
Tensor pad_before_widening(Tensor pad);

/// Lengthens each axis whose last block is short, which no address without a division could read. The new
/// elements have the code 0.
Tensor with_whole_blocks(Tensor x);

/// The same dot, from one whose weights have whole blocks.
Tensor dot_of_whole_blocks(Tensor dot, const std::function<Tensor(Tensor dot)>& finish);

/// The first elements along each axis.
Tensor cut_to(Tensor x, const Shape& shape);

}  // namespace primfuse
