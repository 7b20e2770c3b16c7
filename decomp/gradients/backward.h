#pragma once

#include "decomp/gradients.h"

// The parts of the backward pass.

namespace primfuse {

/// The cotangents of x, from those of y. One is empty where no gradient arrives.
Cotangents pull_back(const Tensors& y, const Cotangents& g, const Tensors& x, const Rules& rules);

/// For the operands of a primitive of reals that is no slice, If or Loop.
Cotangents primitive_cotangents(const Op& op, const Backward& at);
Cotangents scalar_cotangents(ScalarOp op, const Backward& at);

/// A slice of a tensor, and the cotangent of that slice.
struct SlicedCotangent {
  Slice slice;
  Tensor g;
};
/// What they add to the cotangent of x.
Tensor unsliced(Tensor x, std::vector<SlicedCotangent> parts);

/// For the `wanted` operands of an If or a Loop, from the cotangents of its results.
Cotangents region_cotangents(const Op& op, const Tensors& operands, const std::vector<bool>& wanted,
                             const Cotangents& g, const Rules& rules);

/// The elements of x, as a node of its own. A gradient with respect to it counts no other use of x.
Tensor alias_of(Tensor x);

}  // namespace primfuse
