#include "decomp/elementwise/pairs.h"

namespace primfuse {
namespace {

bool keeps_lows(const Pair& x) { return x.high.dtype() == DType::f64; }

Tensor low_of(const Pair& x) { return x.low ? *x.low : full_like(x.high, 0); }

/// a * b - rounded, exactly, from halves whose products do not round (Dekker, 1971).
Tensor lost_in_product(Tensor a, Tensor b, Tensor rounded) {
  const auto upper_half = [](Tensor x) {
    return bitcast(bitwise_and(bitcast(x, DType::i64), -int64_t{1U << 27U}), DType::f64);
  };
  const Tensor a_high = upper_half(a), b_high = upper_half(b);
  const Tensor a_low = a - a_high, b_low = b - b_high;
  const Tensor most = multiply_add(a_high, b_high, -rounded);
  return multiply_add(a_low, b_low, multiply_add(a_low, b_high, multiply_add(a_high, b_low, most)));
}

/// An infinite result, or a root of 0, has no correction.
Tensor finite_or_zero(Tensor low) { return where(less_than(abs(low), 0x1p1000), low, 0); }

}  // namespace

Pair pair_like(Tensor x, double high, double low) {
  const Tensor value = full_like(x, high);
  return low != 0 && keeps_lows(value) ? Pair(value, full_like(x, low)) : value;
}

Pair pair_sum(const Pair& a, const Pair& b) {
  const Tensor high = a.high + b.high;
  if (!keeps_lows(a)) return high;
  const Tensor from_b = high - a.high;
  const Tensor lost_of_a = a.high - (high - from_b);
  Tensor low = lost_of_a + (b.high - from_b);
  for (const auto& more : {a.low, b.low}) low = more ? low + *more : low;
  return {high, low};
}

Pair pair_difference(const Pair& a, const Pair& b) {
  const Tensor opposite = -b.high;
  return pair_sum(a, {opposite, b.low ? std::optional(-*b.low) : std::nullopt});
}

Pair pair_product(const Pair& a, const Pair& b) {
  const Tensor high = a.high * b.high;
  if (!keeps_lows(a)) return high;
  Tensor low = lost_in_product(a.high, b.high, high);
  if (a.low) low = multiply_add(*a.low, b.high, low);
  return {high, finite_or_zero(b.low ? multiply_add(a.high, *b.low, low) : low)};
}

Pair pair_quotient(const Pair& a, const Pair& b) {
  const Tensor high = a.high / b.high;
  if (!keeps_lows(a)) return high;
  const Tensor back = high * b.high;
  const Tensor gap = a.high - back;
  Tensor rest = gap - lost_in_product(high, b.high, back);
  if (a.low) rest = rest + *a.low;
  return {high, finite_or_zero((b.low ? rest - high * *b.low : rest) / b.high)};
}

Pair pair_root(const Pair& a) {
  const Tensor high = sqrt(a.high);
  if (!keeps_lows(a)) return high;
  const Tensor back = high * high;
  const Tensor gap = a.high - back;
  const Tensor rest = gap - lost_in_product(high, high, back);
  const Tensor all = a.low ? rest + *a.low : rest;
  return {high, finite_or_zero(all / (2 * high))};
}

Pair pair_where(Tensor condition, const Pair& a, const Pair& b) {
  const Tensor high = where(condition, a.high, b.high);
  if (!a.low && !b.low) return high;
  const Tensor chosen = low_of(a);
  return {high, where(condition, chosen, low_of(b))};
}

}  // namespace primfuse
