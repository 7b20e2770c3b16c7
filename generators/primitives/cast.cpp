// cast, bitcast, and quantize, which is a quicker form of a cast and the steps before it.

#include <cmath>

#include "generators/float_ops.h"
#include "generators/primitives/generator.h"

namespace primfuse::generators {
namespace {

using namespace float_ops;
using Halide::cast;
using Halide::reinterpret;

constexpr int f16_infinity = 0x7c00;
constexpr int f16_nan = 0x7e00;
constexpr int f16_smallest_normal = 0x0400;
constexpr int f16_dropped_bits = 13;
constexpr int f16_rebias = (127U - 15U) << 23U;
constexpr int bf16_quiet_bit = 0x0040;
constexpr int f32_infinity = 0x7f800000;

/// Halide's own emulation, used elsewhere, turns NaN into infinity.
bool converts_f16_natively(const Target& target) {
  return target.features_any_of({Target::F16C, Target::ARMFp16, Target::CUDA});
}

/// Halide drops a cast that a narrower one follows, and its rounding with it.
Expr cast_real(Type to, const Expr& x) { return cast(to, x.type().is_float() ? opaque(x) : x); }

/// bits / 2^count, rounded to nearest even.
Expr shift_right_to_even(const Expr& bits, unsigned count) {
  const Expr below_half((1U << (count - 1)) - 1);
  return (bits + ((bits >> Expr(count)) & 1) + below_half) >> Expr(count);
}

Expr widen_f16(const Expr& half, const Target& target) {
  if (converts_f16_natively(target)) return cast<float>(reinterpret(Halide::Float(16), half));
  const Expr bits = cast<uint32_t>(half);
  const Expr size = bits & 0x7fff;
  const Expr moved = size << f16_dropped_bits;
  const Expr subnormal = bits_of(cast<float>(cast<int32_t>(size)) * 0x1p-24f);
  const Expr wide = select(size < f16_smallest_normal, subnormal, size < f16_infinity, moved + f16_rebias,
                           moved | f32_infinity);
  return from_bits(wide | ((bits & 0x8000) << 16));
}

Expr narrow_to_f16(const Expr& x, const Target& target) {
  if (converts_f16_natively(target)) return reinterpret<uint16_t>(cast_real(Halide::Float(16), x));
  const Expr size = magnitude(x);
  // The last bit of 0.5 weighs as much as that of a subnormal f16, so the sum does the rounding.
  const Expr subnormal = bits_of(size + 0.5f) - bits_of(0.5f);
  const Expr normal = min(shift_right_to_even(bits_of(size) - f16_rebias, f16_dropped_bits), f16_infinity);
  return cast<uint16_t>(select(is_nan(x), f16_nan, size < 0x1p-14f, subnormal, normal) | (sign_bit(x) >> 16));
}

Expr widen_bf16(const Expr& half) { return from_bits(cast<uint32_t>(half) << 16); }

Expr narrow_to_bf16(const Expr& x) {
  const Expr bits = bits_of(x);
  return cast<uint16_t>(select(is_nan(x), (bits >> 16) | bf16_quiet_bit, shift_right_to_even(bits, 16)));
}

/// An f64 as an f32, truncated, with the last bit set if anything was lost. Rounding that again to a
/// half type gives what rounding once would.
Expr narrow_to_odd(const Expr& x) {
  const Expr nearest = cast<float>(x);
  const Expr back = cast<double>(nearest);
  const Expr truncated = bits_of(nearest) - cast<uint32_t>(magnitude(x) < magnitude(back));
  return from_bits(truncated | cast<uint32_t>(back != x));
}

/// An integer as an f64, rounded to odd if it does not fit.
Expr integer_to_odd_f64(const Expr& x) {
  if (x.type().bits() < 64) return cast<double>(x);
  constexpr int excess = 0x7ff;
  const Expr bits = cast<uint64_t>(x);
  const Expr odd = (bits | ((bits & excess) + excess)) & Expr(~uint64_t{excess});
  const Expr nearest = cast<double>(x);
  return select(magnitude(nearest) < Expr(0x1p53), nearest, cast<double>(cast(x.type(), odd)));
}

/// An f32 that rounds to the half type `to` as `x` itself does.
Expr f32_for_rounding(const Expr& x, DType to) {
  if (x.type() == Halide::Float(64)) return narrow_to_odd(x);
  // An integer that f32 cannot hold overflows f16 either way.
  const bool rounds_twice = to == DType::bf16 && !x.type().is_float() && x.type().bits() > 16;
  return rounds_twice ? narrow_to_odd(integer_to_odd_f64(x)) : cast<float>(x);
}

Expr saturate_to_integer(const Expr& x, Type to) {
  const double end = std::ldexp(1.0, to.is_int() ? to.bits() - 1 : to.bits());
  if (to.bits() <= 16) {
    // Both limits are exact reals. Each select is one instruction on x86, and the first also catches NaN.
    const Expr low = constant_like(x, to.is_int() ? -end : 0);
    const Expr high = constant_like(x, end - 1);
    const Expr number = to.is_int() ? select(is_nan(x), constant_like(x, 0), x) : x;
    const Expr raised = select(low < number, number, low);
    // Without the mask, Halide would merge this cast with a later one, which might not hold the value.
    const Expr bits = cast<int32_t>(select(raised < high, raised, high)) & 0xffff;
    return cast(to, cast(to.with_code(Type::UInt), bits));
  }
  const Expr fits = constant_like(x, to.is_int() ? -end : 0) < x && x < constant_like(x, end);
  const Expr zero = Halide::Internal::make_zero(to);
  // A cast out of range is undefined, even in the arm that is not selected.
  const Expr truncated = cast(to, select(fits, x, constant_like(x, 0)));
  return select(fits, truncated, x < 0, to.min(), 0 < x, to.max(), zero);
}

std::map<std::string, DType> dtypes_by_name() {
  std::map<std::string, DType> names;
  for (const DTypeInfo& row : dtypes) names.emplace(row.name, row.dtype);
  return names;
}

/// The dtypes are named because f16 and bf16 travel as uint16.
struct Cast : Pointwise<Cast> {
  GeneratorParam<DType> from{"from", DType::f32, dtypes_by_name()}, to{"to", DType::f32, dtypes_by_name()};
  Expr value(const Expr& x) { return convert(x, from, to, get_target()); }
};

struct Bitcast : Pointwise<Bitcast> {
  GeneratorParam<DType> to{"to", DType::u32, dtypes_by_name()};
  Expr value(const Expr& x) { return reinterpret(halide_type(to), x); }
};

/// cast(round(a / scale) + zero) of f32, to at most 16 bits, with the bits that those steps give.
struct Quantize : Pointwise<Quantize> {
  GeneratorParam<DType> to{"to", DType::u8, dtypes_by_name()};
  GeneratorParam<double> scale{"scale", 1, least_quantizing_scale, 1 / least_quantizing_scale};
  GeneratorParam<int> zero{"zero", 0};

  Expr value(const Expr& x) {
    const Type type = halide_type(to);
    const auto lowest = static_cast<int>(Scalar::lowest(to).as_integer());
    const auto value_of = [&](int code) { return constant_like(x, (code - zero) * scale); };
    const Expr low = value_of(lowest), high = value_of(static_cast<int>(Scalar::highest(to).as_integer()));
    const Expr number = type.is_int() ? select(is_nan(x), value_of(0), x) : x;
    const Expr raised = select(low < number, number, low);
    // The last bit of this sum weighs 1, so it rounds, and its low bits are the integer.
    const Expr bits = bits_of(quotient(select(raised < high, raised, high)) + 0x1.8p23f);
    return cast(type, cast(type.with_code(Type::UInt), bits + Expr(static_cast<uint32_t>(zero))));
  }

  /// One correction by the exact remainder gives the IEEE quotient, where nothing overflows or underflows
  /// (Brisebarre, Muller and Raina, 2004). A quotient that underflows rounds to 0 either way.
  Expr quotient(const Expr& x) const {
    const auto divisor = static_cast<float>(scale.value());
    if (divisor == 1) return x;
    if (!has_fma(get_target())) return real_divide(x, divisor);
    const Expr inverse = 1 / divisor, estimate = x * inverse;
    return multiply_add(multiply_add(estimate, -divisor, x, get_target()), inverse, estimate, get_target());
  }
};

}  // namespace

Expr convert(const Expr& value, DType from, DType to, const Target& target) {
  if (from == to) return value;
  if (from == DType::f16) return convert(widen_f16(value, target), DType::f32, to, target);
  if (from == DType::bf16) return convert(widen_bf16(value), DType::f32, to, target);
  if (to == DType::f16) return narrow_to_f16(f32_for_rounding(value, to), target);
  if (to == DType::bf16) return narrow_to_bf16(f32_for_rounding(value, to));
  if (to == DType::boolean) return value != 0;
  const Type type = halide_type(to);
  if (is_real(to)) return cast_real(type, value);
  if (is_real(from)) return saturate_to_integer(value, type);
  // Halide assumes that a value fits the signed type it is narrowed to.
  return cast(type, cast(type.with_code(Type::UInt), value));
}

void register_cast() {
  register_generator<Cast>("cast");
  register_generator<Bitcast>("bitcast");
  register_generator<Quantize>("quantize");
}

}  // namespace primfuse::generators
