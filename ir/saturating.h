#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "ir/dim.h"

/// Interval arithmetic in which the limits of int64 act as the infinities.
namespace primfuse::saturating {

inline constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
inline constexpr int64_t highest = std::numeric_limits<int64_t>::max();

inline int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? lowest : highest;
}

inline int64_t multiply(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  const bool infinite = a == lowest || a == highest || b == lowest || b == highest;
  int64_t product = 0;
  if (!infinite && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? lowest : highest;
}

inline Range add(Range a, Range b) {
  return {a.low == lowest || b.low == lowest ? lowest : add(a.low, b.low),
          a.high == highest || b.high == highest ? highest : add(a.high, b.high)};
}

inline Range multiply(Range a, Range b) {
  const auto [low, high] = std::minmax(
      {multiply(a.low, b.low), multiply(a.low, b.high), multiply(a.high, b.low), multiply(a.high, b.high)});
  return {low, high};
}

}  // namespace primfuse::saturating
