#pragma once

#include "decomp/elementwise.h"

namespace primfuse {

/// A real and what rounding took from it. A formula in f64 keeps its last bits this way, since there is no
/// wider type. One in f32 has the accuracy that it needs without, so there `low` stays empty and costs
/// nothing. The magnitudes must be far from overflow and underflow.
struct Pair {
  Pair(Tensor exact) : high(exact) {}
  Pair(Tensor rounded, std::optional<Tensor> lost) : high(rounded), low(lost) {}

  Tensor rounded() const { return low ? high + *low : high; }

  Tensor high;
  std::optional<Tensor> low;
};

/// The constant high + low, with the type and shape of x.
Pair pair_like(Tensor x, double high, double low = 0);
Pair pair_sum(const Pair& a, const Pair& b);
Pair pair_difference(const Pair& a, const Pair& b);
Pair pair_product(const Pair& a, const Pair& b);
Pair pair_quotient(const Pair& a, const Pair& b);
Pair pair_root(const Pair& a);
Pair pair_where(Tensor condition, const Pair& a, const Pair& b);

}  // namespace primfuse
