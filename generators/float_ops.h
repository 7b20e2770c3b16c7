#pragma once

#include <Halide.h>

#include <string>
#include <vector>

/// Steps on f32 and f64 that Halide lacks, or gets wrong at NaN and -0. All need Target::StrictFloat.
namespace primfuse::float_ops {

inline Halide::Expr constant_like(const Halide::Expr& x, double value) {
  return Halide::Internal::make_const(x.type(), value);
}

/// `x`, in a form that Halide's simplifier cannot look into. LLVM removes the product.
inline Halide::Expr opaque(const Halide::Expr& x) { return x * constant_like(x, 1); }

inline Halide::Expr bits_of(const Halide::Expr& x) {
  return Halide::reinterpret(Halide::UInt(x.type().bits()), x);
}

inline Halide::Expr from_bits(const Halide::Expr& bits) {
  return Halide::reinterpret(Halide::Float(bits.type().bits()), bits);
}

inline Halide::Expr sign_mask(const Halide::Expr& x) {
  const unsigned width = x.type().bits();
  return Halide::Internal::make_const(Halide::UInt(width), uint64_t{1} << (width - 1));
}

inline Halide::Expr sign_bit(const Halide::Expr& x) { return bits_of(x) & sign_mask(x); }
inline Halide::Expr magnitude(const Halide::Expr& x) { return from_bits(bits_of(x) & ~sign_mask(x)); }
inline Halide::Expr negated(const Halide::Expr& x) { return from_bits(bits_of(x) ^ sign_mask(x)); }

/// `x`, negated where `other` has its sign bit set.
inline Halide::Expr times_sign_of(const Halide::Expr& x, const Halide::Expr& other) {
  return from_bits(bits_of(x) ^ sign_bit(other));
}

/// Whether Halide's own max and min are single instructions that return NaN for a NaN operand.
inline bool max_keeps_nan(const Halide::Target& target) {
  return target.arch == Halide::Target::ARM && !target.has_gpu_feature();
}

/// min(x, limit) in one instruction. NaN if `x` is; `limit` must not be.
inline Halide::Expr at_most(const Halide::Expr& x, const Halide::Expr& limit, const Halide::Target& target) {
  return max_keeps_nan(target) ? Halide::min(x, limit) : Halide::select(limit < x, limit, x);
}

/// max(x, limit) in one instruction. NaN if `x` is; `limit` must not be.
inline Halide::Expr at_least(const Halide::Expr& x, const Halide::Expr& limit, const Halide::Target& target) {
  return max_keeps_nan(target) ? Halide::max(x, limit) : Halide::select(x < limit, limit, x);
}

inline bool has_fma(const Halide::Target& target) {
  using Halide::Target;
  return target.arch == Target::ARM || target.features_any_of({Target::FMA, Target::CUDA});
}

/// A call that only a GPU can make. It is marked impure, or Halide could hoist it to the host.
inline Halide::Expr call_on_device(const std::string& name, const std::vector<Halide::Expr>& x) {
  return Halide::Internal::Call::make(x[0].type(), name, x, Halide::Internal::Call::Extern);
}

/// Halide calls an LLVM intrinsic once a lane, and LLVM packs the calls into one vector instruction.
inline Halide::Expr llvm_intrinsic(const std::string& name, const std::vector<Halide::Expr>& operands) {
  using Halide::Internal::Call;
  const Halide::Type type = operands[0].type();
  return Call::make(type, "llvm." + name + (type.bits() == 32 ? ".f32" : ".f64"), operands, Call::PureExtern);
}

/// a * b + c, rounded once where the target has the instruction.
inline Halide::Expr multiply_add(const Halide::Expr& a, const Halide::Expr& b, const Halide::Expr& c,
                                 const Halide::Target& target) {
  return has_fma(target) ? llvm_intrinsic("fma", {a, b, c}) : a * b + c;
}

/// Halide's own round, floor and ceil take 512-bit vectors apart, and on CUDA may flush subnormals.
inline bool rounds_through_llvm(const Halide::Target& target) {
  return target.natural_vector_size<uint8_t>() == 64 || target.has_feature(Halide::Target::CUDA);
}

/// Ties go to even.
inline Halide::Expr nearest_whole(const Halide::Expr& x, const Halide::Target& target) {
  return rounds_through_llvm(target) ? llvm_intrinsic("roundeven", {x}) : Halide::round(x);
}

}  // namespace primfuse::float_ops
