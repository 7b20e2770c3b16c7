#include <cmath>
#include <limits>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/quantization.h"

namespace primfuse {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A sign, an exponent and a mantissa, from the highest bit down.
struct SmallReal {
  enum class Nan { none, all_ones, negative_zero, as_in_ieee };

  std::string_view name;
  unsigned exponent_bits, mantissa_bits;
  int bias;
  unsigned largest;  ///< The code of the largest finite number.
  Nan nan;

  unsigned sign_place() const { return exponent_bits + mantissa_bits; }
  unsigned sign() const { return 1U << sign_place(); }
};

// clang-format off
constexpr SmallReal signed_small_reals[] = {
    {"e4m3fn",   4, 3,  7, 0x7e, SmallReal::Nan::all_ones},
    {"e4m3fnuz", 4, 3,  8, 0x7f, SmallReal::Nan::negative_zero},
    {"e5m2",     5, 2, 15, 0x7b, SmallReal::Nan::as_in_ieee},
    {"e5m2fnuz", 5, 2, 16, 0x7f, SmallReal::Nan::negative_zero},
    {"e3m2",     3, 2,  3, 0x1f, SmallReal::Nan::none},
    {"e2m3",     2, 3,  1, 0x1f, SmallReal::Nan::none},
    {"e2m1",     2, 1,  1, 0x07, SmallReal::Nan::none}};
// clang-format on

const SmallReal& small_real_named(const std::string& name) {
  std::vector<std::string_view> names;
  for (const SmallReal& form : signed_small_reals) {
    if (form.name == name) return form;
    names.push_back(form.name);
  }
  fail("the format needs to be one of {} or e8m0, got {}", joined(names), quoted_text(name));
}

/// The f16 with the same three fields is the number times a power of two, for subnormal numbers too.
Tensor decode_through_f16(Tensor bits, const SmallReal& form) {
  const auto moved = [&](unsigned mask, unsigned by) {
    return bitwise_left_shift(bitwise_and(bits, mask), by);
  };
  const Tensor half = form.exponent_bits == 5 ? bitwise_left_shift(bits, 8)
                                              : bitwise_or(moved(form.sign(), 15 - form.sign_place()),
                                                           moved(form.sign() - 1, 10 - form.mantissa_bits));
  return widened(bitcast(half, DType::f16)) * std::ldexp(1, 15 - form.bias);
}

/// For a format that has numbers at the exponent that f16 keeps for infinity.
Tensor decode_beyond_f16(Tensor codes, const SmallReal& form) {
  constexpr unsigned top_exponent = 0x7c, one_exponent = 4;
  const Tensor is_top = equal(bitwise_and(codes, top_exponent), top_exponent);
  const Tensor lowered = decode_through_f16(where(is_top, codes - one_exponent, codes), form);
  return where(is_top, lowered * 2, lowered);
}

/// The code is the exponent field of an f32, in which the least of these numbers is subnormal.
Tensor decode_e8m0(Tensor codes) {
  const Tensor bits = maximum(bitwise_left_shift(cast(codes, DType::u32), 23), 1U << 22U);
  return where(equal(codes, 255), not_a_number, bitcast(bits, DType::f32));
}

/// In f64, where all of these numbers are normal. A carry out of the mantissa raises the exponent.
Tensor encode_e8m0(Tensor x, bool saturate, const std::string& round_mode) {
  constexpr int64_t one = uint64_t{1} << 52U;
  const int64_t carry = round_mode == "up" ? one - 1 : round_mode == "nearest" ? one / 2 : 0;
  const Tensor size = abs(cast(x, DType::f64));
  const Tensor code = bitwise_right_shift(bitcast(size, DType::i64) + carry, 52) - (1023 - 127);
  const Tensor limited = clip(code, 0, 254);
  return cast(where(saturate ? isnan(size) : not_equal(code, limited), 255, limited), DType::u8);
}

/// The nearest code to a size that is not negative, as if the exponent had no upper limit.
Tensor unlimited_code(Tensor size, const SmallReal& form) {
  const bool is_f64 = size.dtype() == DType::f64;
  const Tensor bits = bitcast(size, is_f64 ? DType::u64 : DType::u32);
  const unsigned dropped = (is_f64 ? 52 : 23) - form.mantissa_bits;
  const unsigned excess_bias = (is_f64 ? 1023 : 127) - form.bias;
  const Tensor is_odd = bitwise_and(bitwise_right_shift(bits, dropped), 1);
  const Tensor normal = bitwise_right_shift(bits + ((uint64_t{1} << (dropped - 1)) - 1) + is_odd, dropped) -
                        (excess_bias << form.mantissa_bits);
  const double least_normal = std::ldexp(1, 1 - form.bias);
  const Tensor subnormal = round(size * ((1U << form.mantissa_bits) / least_normal));
  return where(less_than(size, least_normal), cast(subnormal, bits.dtype()), normal);
}

}  // namespace

Tensor decode_small_reals(Tensor codes, const std::string& format) {
  if (codes.dtype() != DType::u8) fail("the codes must be u8, got {}", codes.type());
  // All steps follow this widening, or folding would store the masks of a weight's special codes.
  codes = cast(codes, DType::u16);
  if (format == "e8m0") return decode_e8m0(codes);
  const SmallReal& form = small_real_named(format);
  const Tensor value =
      format == "e5m2fnuz" ? decode_beyond_f16(codes, form) : decode_through_f16(codes, form);
  if (form.nan == SmallReal::Nan::negative_zero) return where(equal(codes, form.sign()), not_a_number, value);
  if (form.nan != SmallReal::Nan::all_ones) return value;
  return where(equal(bitwise_or(codes, form.sign()), 255), not_a_number, value);
}

Tensor encode_small_reals(Tensor x, const std::string& format, bool saturate, const std::string& round_mode) {
  require_choice("round_mode", round_mode, {"up", "down", "nearest"});
  if (format == "e8m0") return encode_e8m0(x, saturate, round_mode);
  const SmallReal& form = small_real_named(format);
  const bool is_f64 = x.dtype() == DType::f64;
  if (!is_f64) x = cast(x, DType::f32);

  // The code after the largest is infinity if there is one, and otherwise NaN.
  const unsigned limit = saturate || form.nan == SmallReal::Nan::none ? form.largest : form.largest + 1;
  const Tensor size = cast(minimum(unlimited_code(abs(x), form), limit), DType::u8);
  const Tensor is_negative = less_than(bitcast(x, is_f64 ? DType::i64 : DType::i32), 0);
  const Tensor code = where(is_negative, bitwise_or(size, form.sign()), size);
  if (form.nan == SmallReal::Nan::negative_zero)
    return where(isnan(x), form.sign(), where(equal(size, 0), 0, code));
  if (form.nan == SmallReal::Nan::none) return where(isnan(x), form.sign(), code);
  return where(isnan(x), bitwise_or(code, form.sign() - 1), code);
}

void add_small_real_rules(Rules& rules) {
  rules.add("decode_small_reals", decode_small_reals, "codes", "format");
  rules.add("encode_small_reals", encode_small_reals, "x", "format", arg("saturate") = true,
            arg("round_mode") = "up");
}

}  // namespace primfuse
