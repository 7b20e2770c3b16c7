#pragma once

#include "decomp/gradients.h"

// For the rules that state their own derivatives. None of these changes a value.

namespace primfuse {

/// g * slope and g / divisor, but 0 wherever g is. So the side of a `where` that was not chosen, whose slope
/// may be infinite, adds no NaN.
Tensor chain_product(Tensor g, Tensor slope);
Tensor chain_quotient(Tensor g, Tensor divisor);

/// y, which a rule has just made, with no gradient.
Tensor without_derivative(Tensor y);
/// y, with the gradient of another formula for it. That one is computed only if a gradient needs it.
Tensor differentiated_as(Tensor y, const std::function<Tensor()>& formula);

/// A `maximum` or `minimum`, where a tie gives all of the gradient to one operand, and not half to each.
Tensor with_ties_for(int operand, Tensor extreme);
/// `clip`, with no gradient at the bounds themselves.
Tensor open_clip(Tensor x, double low, double high);

/// `max` of x, where a tie gives all of the gradient to its first element, or to each.
enum class Ties { first, each };
Tensor max_with_ties(Ties ties, Tensor x, const Ints& axes, bool keepdim = false);

}  // namespace primfuse
