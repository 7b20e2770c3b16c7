#pragma once

#include <Halide.h>

#include <string>
#include <vector>

/// Steps on f32 and f64 that Halide lacks, or gets wrong at NaN and -0. All need Target::StrictFloat.
namespace primfuse::float_ops {

using Halide::Expr;
using Halide::Target;

inline Expr constant_like(const Expr& x, double value) {
  return Halide::Internal::make_const(x.type(), value);
}

/// `x`, in a form that Halide's simplifier cannot look into. LLVM removes the product.
inline Expr opaque(const Expr& x) { return x * constant_like(x, 1); }

/// Halide refuses a divisor that it can fold to 0.
inline Expr real_divide(const Expr& a, const Expr& b) { return a / opaque(b); }

inline Expr bits_of(const Expr& x) { return Halide::reinterpret(x.type().with_code(halide_type_uint), x); }

inline Expr from_bits(const Expr& bits) {
  return Halide::reinterpret(bits.type().with_code(halide_type_float), bits);
}

inline Expr sign_mask(const Expr& x) {
  const unsigned width = x.type().bits();
  return Halide::Internal::make_const(Halide::UInt(width), uint64_t{1} << (width - 1));
}

inline Expr sign_bit(const Expr& x) { return bits_of(x) & sign_mask(x); }
inline Expr magnitude(const Expr& x) { return from_bits(bits_of(x) & ~sign_mask(x)); }
inline Expr negated(const Expr& x) { return from_bits(bits_of(x) ^ sign_mask(x)); }

/// `x`, negated where `other` has its sign bit set.
inline Expr times_sign_of(const Expr& x, const Expr& other) {
  return from_bits(bits_of(x) ^ sign_bit(other));
}

/// Whether Halide's own max and min are single instructions that return NaN for a NaN operand.
inline bool max_keeps_nan(const Target& target) {
  return target.arch == Target::ARM && !target.has_gpu_feature();
}

/// min(x, limit) in one instruction. NaN if `x` is; `limit` must not be.
inline Expr at_most(const Expr& x, const Expr& limit, const Target& target) {
  return max_keeps_nan(target) ? Halide::min(x, limit) : Halide::select(limit < x, limit, x);
}

/// max(x, limit) in one instruction. NaN if `x` is; `limit` must not be.
inline Expr at_least(const Expr& x, const Expr& limit, const Target& target) {
  return max_keeps_nan(target) ? Halide::max(x, limit) : Halide::select(x < limit, limit, x);
}

/// NaN stays.
inline Expr clamped(const Expr& x, double low, double high, const Target& target) {
  return at_least(at_most(x, constant_like(x, high), target), constant_like(x, low), target);
}

inline bool has_fma(const Target& target) {
  return target.arch == Target::ARM || target.features_any_of({Target::FMA, Target::CUDA});
}

/// A call that only a GPU can make. It is marked impure, or Halide could hoist it to the host.
inline Expr call_on_device(const std::string& name, const std::vector<Expr>& x) {
  return Halide::Internal::Call::make(x[0].type(), name, x, Halide::Internal::Call::Extern);
}

/// Calls libm once a lane, or a GPU's library. `name` is that of the f64 function.
inline Expr call_libm(std::string_view name, const std::vector<Expr>& x, const Target& target) {
  const std::string symbol = std::string(name) + (x[0].type().bits() == 32 ? "f" : "");
  if (target.has_feature(Target::CUDA)) return call_on_device("__nv_" + symbol, x);
  return Halide::Internal::Call::make(x[0].type(), symbol, x, Halide::Internal::Call::PureExtern);
}

/// Halide calls an LLVM intrinsic once a lane, and LLVM packs the calls into one vector instruction.
inline Expr llvm_intrinsic(const std::string& name, const std::vector<Expr>& operands) {
  using Halide::Internal::Call;
  const Halide::Type type = operands[0].type();
  return Call::make(type, "llvm." + name + (type.bits() == 32 ? ".f32" : ".f64"), operands, Call::PureExtern);
}

/// a * b + c, rounded once where the target has the instruction.
inline Expr multiply_add(const Expr& a, const Expr& b, const Expr& c, const Target& target) {
  return has_fma(target) ? llvm_intrinsic("fma", {a, b, c}) : a * b + c;
}

/// Halide's own round, floor and ceil take 512-bit vectors apart, and on CUDA may flush subnormals.
inline bool rounds_through_llvm(const Target& target) {
  return target.natural_vector_size<uint8_t>() == 64 || target.has_feature(Target::CUDA);
}

/// Ties go to even.
inline Expr nearest_whole(const Expr& x, const Target& target) {
  return rounds_through_llvm(target) ? llvm_intrinsic("roundeven", {x}) : Halide::round(x);
}

}  // namespace primfuse::float_ops
