#include "ir/scalar.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace primfuse {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A 16-bit IEEE format.
struct HalfFormat {
  static constexpr int sign_bit = 0x8000;

  int fraction_bits;
  int bias;

  int top_exponent() const { return 2 * bias + 1; }
  /// The lowest bit of the exponent field.
  int hidden_bit() const { return static_cast<int>(1U << static_cast<unsigned>(fraction_bits)); }
  /// The exponent of the last place of a number of this magnitude.
  int last_place(double magnitude) const { return std::max(std::ilogb(magnitude), 1 - bias) - fraction_bits; }

  double round(long double value) const {
    if (value == 0 || !std::isfinite(value)) return static_cast<double>(value);
    const int place = last_place(static_cast<double>(value));
    const auto rounded = static_cast<double>(std::ldexp(std::nearbyint(std::ldexp(value, -place)), place));
    return std::abs(rounded) < std::ldexp(2.0, bias) ? rounded : std::copysign(infinity, rounded);
  }

  double decode(uint16_t bits) const {
    const int exponent = bits % sign_bit / hidden_bit();
    const int fraction = bits % hidden_bit();
    double magnitude = fraction == 0 ? infinity : std::nan("");
    if (exponent != top_exponent()) {
      const int significand = exponent == 0 ? fraction : hidden_bit() + fraction;
      magnitude = std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
    }
    return bits >= sign_bit ? -magnitude : magnitude;
  }

  /// Of a value that is already rounded.
  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? sign_bit : 0;
    if (value == 0) return sign;
    if (std::isinf(value)) return sign + top_exponent() * hidden_bit();
    if (std::isnan(value)) return top_exponent() * hidden_bit() + hidden_bit() / 2;
    const int place = last_place(value);
    // The hidden bit of a normal number carries into the exponent field.
    const int below = place + fraction_bits + bias - 1;
    return sign + below * hidden_bit() + static_cast<int>(std::ldexp(std::abs(value), -place));
  }
};

HalfFormat half_format(DType dtype) { return dtype == DType::f16 ? HalfFormat{10, 15} : HalfFormat{7, 127}; }

/// long double holds every integer and double exactly, so that nothing rounds twice.
double round_to(DType dtype, long double value) {
  if (std::isnan(value)) return std::nan("");
  if (is_half(dtype)) return half_format(dtype).round(value);
  return dtype == DType::f32 ? static_cast<float>(value) : static_cast<double>(value);
}

uint64_t all_bits(DType dtype) { return ~uint64_t{0} >> static_cast<unsigned>(64 - 8 * byte_size(dtype)); }

template <typename T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
void write(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace

Scalar Scalar::real(double value, DType dtype) {
  if (is_real(dtype)) return {dtype, std::bit_cast<int64_t>(round_to(dtype, value))};
  if (dtype == DType::boolean) return {dtype, value != 0};
  if (std::isnan(value)) return {dtype, 0};
  if (value <= lowest(dtype).as_real()) return lowest(dtype);
  if (value >= highest(dtype).as_real()) return highest(dtype);
  return {dtype,
          value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value))};
}

Scalar Scalar::integer(int64_t value, DType dtype) {
  if (is_real(dtype)) return {dtype, std::bit_cast<int64_t>(round_to(dtype, value))};
  if (dtype == DType::boolean) return {dtype, value != 0};
  const uint64_t mask = all_bits(dtype);
  const uint64_t kept = static_cast<uint64_t>(value) & mask;
  return {dtype, static_cast<int64_t>(is_signed(dtype) && kept > mask / 2 ? kept | ~mask : kept)};
}

Scalar Scalar::lowest(DType dtype) {
  if (is_real(dtype)) return real(-infinity, dtype);
  return {dtype, is_signed(dtype) ? -highest(dtype).bits_ - 1 : 0};
}

Scalar Scalar::highest(DType dtype) {
  if (is_real(dtype)) return real(infinity, dtype);
  if (!is_signed(dtype)) return integer(-1, dtype);
  return {dtype, static_cast<int64_t>(all_bits(dtype) / 2)};
}

Scalar Scalar::load(DType dtype, const void* address) {
  if (dtype == DType::f64) return real(read<double>(address));
  if (dtype == DType::f32) return real(read<float>(address), dtype);
  if (is_half(dtype)) return real(half_format(dtype).decode(read<uint16_t>(address)), dtype);
  static_assert(std::endian::native == std::endian::little);
  int64_t bits = 0;
  std::memcpy(&bits, address, byte_size(dtype));
  return integer(bits, dtype);
}

void Scalar::store(void* address) const {
  if (dtype_ == DType::f32) return write(address, static_cast<float>(as_real()));
  if (is_half(dtype_)) return write(address, half_format(dtype_).encode(as_real()));
  std::memcpy(address, &bits_, byte_size(dtype_));
}

double Scalar::as_real() const {
  if (is_real(dtype_)) return std::bit_cast<double>(bits_);
  return dtype_ == DType::u64 ? static_cast<double>(static_cast<uint64_t>(bits_))
                              : static_cast<double>(bits_);
}

std::optional<int64_t> Scalar::whole() const {
  if (!is_real(dtype_)) return dtype_ == DType::u64 && bits_ < 0 ? std::nullopt : std::optional(bits_);
  const int64_t truncated = cast(DType::i64).bits_;
  const bool exact = as_real() < 0x1p63 && integer(truncated, dtype_) == *this;
  return exact ? std::optional(truncated) : std::nullopt;
}

Scalar Scalar::cast(DType to) const {
  if (is_real(dtype_)) return real(as_real(), to);
  if (dtype_ == DType::u64 && is_real(to)) {
    return {to, std::bit_cast<int64_t>(round_to(to, static_cast<uint64_t>(bits_)))};
  }
  return integer(bits_, to);
}

std::string to_text(const Scalar& value) {
  switch (value.dtype()) {
    case DType::boolean: return value.as_integer() ? "true" : "false";
    case DType::u64: return std::to_string(static_cast<uint64_t>(value.as_integer()));
    default: break;
  }
  if (!is_real(value.dtype())) return std::to_string(value.as_integer());
  std::string text = fmt::format("{}", static_cast<float>(value.as_real()));
  // The shortest digits of a float can name a double that rounds to its neighbour.
  if (Scalar::real(std::strtod(text.c_str(), nullptr), value.dtype()) != value) {
    text = fmt::format("{}", value.as_real());
  }
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace primfuse
