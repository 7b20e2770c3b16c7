// Instructions on reals, and conversions. They round in the host's current mode. Those that PTX calls
// approximate are as exact as the host's library.

#include "tests/targets/ptx/lanewise.h"

namespace ptx {
namespace {

template <typename T>
using Computed = std::conditional_t<std::is_class_v<T>, double, T>;

template <typename T>
T fused_multiply_add(T a, T b, T c) {
  if constexpr (std::is_class_v<T>) {
    // The product is exact. An inexact sum is made odd, so that it cannot look like a tie.
    const double product = a * b, sum = product + c, part = sum - product;
    const double error = (product - (sum - part)) + (c - part);
    if (!std::isfinite(sum) || error == 0 || to_bits(sum) % 2 != 0) return sum;
    return std::nextafter(sum, error * INFINITY);
  } else {
    return std::fma(a, b, c);
  }
}

/// Prefers a number to a NaN, and takes -0 to be less than 0.
template <typename T>
T extreme(T a, T b, bool greatest) {
  const Computed<T> x = a, y = b;
  if (std::isnan(x)) return y;
  if (std::isnan(y)) return x;
  return (x < y || (x == y && std::signbit(x))) == greatest ? b : a;
}

template <typename T>
T extreme_or_nan(T a, T b, bool greatest) {
  return std::isunordered(Computed<T>(a), Computed<T>(b)) ? T(NAN) : extreme(a, b, greatest);
}

template <typename T>
T saturated(T a) {
  return a > 0 ? std::min<Computed<T>>(a, 1) : 0;
}

template <typename T, int parts = 1>
void add_arithmetic(Table& table, const std::string& type) {
  using C = Computed<T>;
  define_comparisons<T, parts>(table, type);
  define<parts>(table, "add" + type, [](T a, T b) -> T { return a + b; });
  define<parts>(table, "sub" + type, [](T a, T b) -> T { return a - b; });
  define<parts>(table, "mul" + type, [](T a, T b) -> T { return a * b; });
  define<parts>(table, "fma" + type, [](T a, T b, T c) { return fused_multiply_add(a, b, c); });
  define<parts>(table, "neg" + type, [](T a) -> T { return -a; });
  define<parts>(table, "abs" + type, [](T a) -> T { return std::abs(C(a)); });
  define<parts>(table, "min" + type, [](T a, T b) { return extreme(a, b, false); });
  define<parts>(table, "max" + type, [](T a, T b) { return extreme(a, b, true); });
  if constexpr (!std::is_same_v<T, double>) {
    define<parts>(table, "min.NaN" + type, [](T a, T b) { return extreme_or_nan(a, b, false); });
    define<parts>(table, "max.NaN" + type, [](T a, T b) { return extreme_or_nan(a, b, true); });
    define<parts>(table, "ex2.approx" + type, [](T a) -> T { return std::exp2(C(a)); });
    define<parts>(table, "tanh.approx" + type, [](T a) -> T { return std::tanh(C(a)); });
  }
}

template <typename T>
void add_full_width(Table& table, const std::string& type) {
  using Bits = BitsOf<T>;
  add_arithmetic<T>(table, type);
  define(table, "div" + type, [](T a, T b) { return a / b; });
  define(table, "rcp" + type, [](T a) { return 1 / a; });
  define(table, "sqrt" + type, [](T a) { return std::sqrt(a); });
  define(table, "copysign" + type,
         [](Bits sign, Bits size) { return size ^ ((size ^ sign) & ~(~Bits{0} >> 1U)); });
  define(table, "testp.finite" + type, [](T a) { return std::isfinite(a); });
  define(table, "testp.infinite" + type, [](T a) { return std::isinf(a); });
  define(table, "testp.notanumber" + type, [](T a) { return std::isnan(a); });
  define(table, "cvt.sat" + type + type, [](T a) { return saturated(a); });
}

double flushed_f64(double a) { return std::abs(a) < 0x1p-1022 ? std::copysign(0.0, a) : a; }

/// The fast approximations of f64 read and write only the upper word.
double upper_word(double a) { return flushed_f64(from_bits<double>(to_bits(a) >> 32U << 32U)); }

void add_approximations(Table& table) {
  define(table, "lg2.approx.f32", [](float a) { return std::log2(a); });
  define(table, "sin.approx.f32", [](float a) { return std::sin(a); });
  define(table, "cos.approx.f32", [](float a) { return std::cos(a); });
  define(table, "rsqrt.approx.f32", [](float a) -> float { return 1 / std::sqrt(double{a}); });
  define(table, "div.approx.f32",
         [](float a, float b) { return std::abs(b) > 0x1p126F ? a * flushed(1 / b) : a / b; });
  table["div.full.f32 111"] = table.at("div.f32 111");
  table["rcp.approx.f32 11"] = table.at("rcp.f32 11");
  table["sqrt.approx.f32 11"] = table.at("sqrt.f32 11");
  define(table, "rcp.approx.f64", [](double a) { return upper_word(1 / upper_word(a)); });
  table["rsqrt.approx.f64 11"] = {[](const Instruction& instruction, Warp& warp, Mask active) {
    for_lanes(active, [&](int lane) {
      const double a = from_bits<double>(warp.operand(instruction, 1)[lane]);
      warp.operand(instruction, 0)[lane] =
          to_bits(instruction.flushes ? upper_word(1 / std::sqrt(upper_word(a))) : 1 / std::sqrt(a));
    });
  }};
}

template <typename To, typename From>
To to_integer(From a) {
  using Limits = std::numeric_limits<To>;
  const double whole = std::rint(static_cast<double>(a));
  if (std::isnan(whole))
    return sizeof(To) == 8 || sizeof(From) == 8 ? uint64_t{1} << (8 * sizeof(To) - 1) : 0;
  if (whole <= static_cast<double>(Limits::min())) return Limits::min();
  // The greatest value of 64 bits is no double, but the one after it is.
  const To half_range = Limits::max() / 2 + 1;
  return whole >= 2.0 * half_range ? Limits::max() : static_cast<To>(whole);
}

template <typename To, typename From>
void add_conversion(Table& table, const std::string& types) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    define(table, "cvt.integral" + types, [](From a) { return to_integer<To>(a); });
  } else {
    define(table, "cvt" + types, [](From a) { return static_cast<To>(static_cast<Computed<From>>(a)); });
  }
  if constexpr (std::is_same_v<To, From> && !std::is_integral_v<To>)
    define(table, "cvt.integral" + types, [](From a) -> To { return std::rint(Computed<From>(a)); });
}

void for_types(auto visit) {
  visit(int8_t{}, ".s8"), visit(int16_t{}, ".s16"), visit(int32_t{}, ".s32"), visit(int64_t{}, ".s64");
  visit(uint8_t{}, ".u8"), visit(uint16_t{}, ".u16"), visit(uint32_t{}, ".u32"), visit(uint64_t{}, ".u64");
  visit(F16{}, ".f16"), visit(BF16{}, ".bf16"), visit(float{}, ".f32"), visit(double{}, ".f64");
}

template <typename T>
void add_halves(Table& table, const std::string& type) {
  add_arithmetic<T>(table, type);
  add_arithmetic<T, 2>(table, type + "x2");
  define(table, "cvt" + type + "x2.f32",
         [](float high, float low) { return to_bits(T(high)) << 16U | to_bits(T(low)); });
}

}  // namespace

void add_reals(Table& table) {
  add_full_width<float>(table, ".f32");
  add_full_width<double>(table, ".f64");
  add_halves<F16>(table, ".f16");
  add_halves<BF16>(table, ".bf16");
  add_approximations(table);
  define(table, "fma.sat.f32", [](float a, float b, float c) { return saturated(std::fma(a, b, c)); });
  for_types([&]<typename To>(To, const std::string& to) {
    for_types([&]<typename From>(From, const char* from) { add_conversion<To, From>(table, to + from); });
  });
}

}  // namespace ptx
