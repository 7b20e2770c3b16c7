#include "decomp/elementwise/rectifiers.h"

#include "decomp/elementwise/arithmetic.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/families.h"

namespace primfuse {

Tensor relu6(Tensor x) { return clip(x, 0, 6); }

Tensor leaky_relu(Tensor x, double negative_slope) {
  return in_f32(require_real(x),
                [&](Tensor wide) { return where(less_than(wide, 0), wide * negative_slope, wide); });
}

Tensor elu(Tensor x, double alpha) {
  return in_f32(require_real(x),
                [&](Tensor wide) { return where(less_than(wide, 0), alpha * expm1(wide), wide); });
}

Tensor hardsigmoid(Tensor x, double slope, double offset) {
  return in_f32(require_real(x), [&](Tensor wide) { return clip(multiply_add(wide, slope, offset), 0, 1); });
}

Tensor hardswish(Tensor x) {
  // Adding first is exact near -3, where the result goes through zero.
  return in_f32(require_real(x), [](Tensor wide) { return wide * clip((wide + 3) * (1.0 / 6), 0, 1); });
}

Tensor softsign(Tensor x) {
  return in_f32(require_real(x), [](Tensor wide) { return wide / (1 + abs(wide)); });
}

void add_rectifier_rules(Rules& rules) {
  rules.add("relu6", relu6, "x");
  rules.add("leaky_relu", leaky_relu, "x", arg("negative_slope") = 0.02);
  rules.add("elu", elu, "x", arg("alpha") = 1.0);
  rules.add("hardsigmoid", hardsigmoid, "x", arg("slope") = 0.2, arg("offset") = 0.5);
  rules.add("hardswish", hardswish, "x");
  rules.add("softsign", softsign, "x");
}

}  // namespace primfuse
