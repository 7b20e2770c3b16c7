// PTX's types, and how they lie in a register.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace ptx {

/// A real of 16 bits. Arithmetic is done in double, which is wide enough that rounding twice does no harm.
template <unsigned fraction_bits>
struct Half {
  static constexpr unsigned leading_bit = 1U << fraction_bits;

  static constexpr unsigned sign = 0x8000, nan = 0x7fff, infinity = sign - leading_bit;
  static constexpr int bias = infinity / leading_bit / 2, last_place = -static_cast<int>(fraction_bits);

  Half() = default;

  /// Rounds in the current mode.
  Half(double x) : bits(std::isnan(x) ? nan : (std::signbit(x) ? sign : 0U) | magnitude_of(x)) {}

  operator double() const {
    const int exponent = (bits & ~sign) >> fraction_bits, fraction = bits % leading_bit;
    if (exponent > 2 * bias && fraction != 0) return NAN;
    const int units = exponent == 0 ? 2 * fraction : fraction + leading_bit;
    const double size = exponent > 2 * bias ? INFINITY : units * power_of_two(exponent - bias + last_place);
    return std::bit_cast<double>(std::bit_cast<uint64_t>(size) | static_cast<uint64_t>(bits & sign) << 48U);
  }

  uint16_t bits;

 private:
  static double power_of_two(int n) { return std::bit_cast<double>(static_cast<uint64_t>(n + 1023) << 52U); }

  static unsigned magnitude_of(double x) {
    if (std::isinf(x)) return infinity;
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(x) >> 52U & 0x7ffU) - 1023, 1 - bias);
    if (exponent > bias) {
      const bool rounds_outwards = std::rint(std::copysign(0.75, x)) != 0;
      return rounds_outwards ? infinity : infinity - 1;
    }
    // The leading bit, and a carry out of the fraction, add to the exponent.
    const int units = std::abs(std::rint(x * power_of_two(-(exponent + last_place))));
    return (exponent + bias - 1) * leading_bit + units;
  }
};

using F16 = Half<10>;
using BF16 = Half<7>;

template <typename T>
using BitsOf =
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <typename T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else {
    return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
  }
}

/// An integer is extended by its sign. An f32 that is NaN loses its payload, as in a GPU's arithmetic.
template <typename T>
uint64_t to_bits(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  } else {
    return std::bit_cast<BitsOf<T>>(value);
  }
}

/// What .ftz does to an operand or a result. Instructions on f64 that have it flush for themselves.
template <typename T>
T flushed(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::abs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value;
  } else if constexpr (std::is_same_v<T, F16> || std::is_same_v<T, BF16>) {
    return (value.bits & T::infinity) == 0 ? from_bits<T>(value.bits & T::sign) : value;
  } else {
    return value;
  }
}

}  // namespace ptx
