#include "decomp/reductions/vector_norms.h"

#include <cmath>

#include "decomp/elementwise/arithmetic.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/families.h"
#include "decomp/reductions/reductions.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Paddle's epsilon is for the gradient.
Tensor p_norm_rule(Tensor x, double porder, int64_t axis, double /*epsilon*/, bool keepdim, bool asvector) {
  return p_norm(x, porder, asvector ? Ints{} : Ints{axis}, keepdim);
}

}  // namespace

Tensor p_norm(Tensor x, double p, const Ints& axes, bool keepdim) {
  if (std::isnan(p)) fail("the order cannot be nan");
  return in_f32(require_real(x), [&](Tensor wide) {
    const auto total = [&](Tensor terms) { return sum(terms, axes, keepdim); };
    // The maximum of nothing is -inf, and its norm 0.
    if (std::isinf(p))
      return p > 0 ? maximum(max(abs(wide), axes, keepdim), 0) : min(abs(wide), axes, keepdim);
    if (p == 0) return total(cast(not_equal(wide, 0), wide.dtype()));
    if (p == 1) return total(abs(wide));
    if (p == 2) return sqrt(total(square(wide)));
    return elementwise_pow(total(elementwise_pow(abs(wide), p)), 1 / p);
  });
}

Tensor squared_l2_norm(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) { return prim::reshape(sum(square(wide)), {1}); });
}

void add_vector_norm_rules(Rules& rules) {
  rules.add("p_norm", p_norm_rule, "x", arg("porder") = 2.0, arg("axis") = -1, arg("epsilon") = 1e-12,
            arg("keepdim") = false, arg("asvector") = false);
  rules.add("squared_l2_norm", squared_l2_norm, "x");
}

}  // namespace primfuse
