#pragma once

#include <optional>

#include "decomp/broadcast.h"

// Elementwise ops. They broadcast, and never promote: tensors must share a dtype, which numbers take.

namespace primfuse {

/// x itself if it has that dtype, unless that is a half type: then the cast rounds what a kernel held wide.
Tensor cast(Tensor x, DType dtype);

/// The bits of x as another dtype of their size. A bool is the byte 0 or 1.
Tensor bitcast(Tensor x, DType dtype);

/// x in f32 if it has a half type, otherwise itself.
inline Tensor widened(Tensor x) { return cast(x, compute_type(x.dtype())); }
/// `compute(widened(x))`, cast back to the dtype of x.
template <typename Compute>
Tensor in_f32(Tensor x, Compute&& compute) {
  return cast(compute(widened(x)), x.dtype());
}
/// x, which must have a floating-point dtype.
Tensor require_real(Tensor x);

Tensor add(const TensorLike& x, const TensorLike& y);
Tensor subtract(const TensorLike& x, const TensorLike& y);
Tensor multiply(const TensorLike& x, const TensorLike& y);
/// Integers truncate.
Tensor divide(const TensorLike& x, const TensorLike& y);
/// Rounds towards minus infinity.
Tensor floor_divide(const TensorLike& x, const TensorLike& y);
/// Has the sign of y, as Python's %.
Tensor remainder(const TensorLike& x, const TensorLike& y);
/// Has the sign of x, as C's fmod and %.
Tensor truncated_mod(const TensorLike& x, const TensorLike& y);
/// x * y + z, rounded once where the hardware can. For the insides of rules.
Tensor multiply_add(const TensorLike& x, const TensorLike& y, const TensorLike& z);
Tensor elementwise_pow(const TensorLike& x, const TensorLike& y);
Tensor maximum(const TensorLike& x, const TensorLike& y);
Tensor minimum(const TensorLike& x, const TensorLike& y);

Tensor negate(Tensor x);
Tensor abs(Tensor x);
/// -1, 0 or 1. NaN stays.
Tensor sign(Tensor x);
/// These four leave integers as they are. `round` takes ties to even.
Tensor floor(Tensor x);
Tensor ceil(Tensor x);
Tensor trunc(Tensor x);
Tensor round(Tensor x);
/// To that many decimal places, or to tens, hundreds and so on if it is negative.
Tensor round_to(Tensor x, int decimals);
Tensor exp(Tensor x);
Tensor expm1(Tensor x);
Tensor log(Tensor x);
Tensor log1p(Tensor x);
Tensor tanh(Tensor x);
Tensor erf(Tensor x);
Tensor erfc(Tensor x);
Tensor sin(Tensor x);
Tensor cos(Tensor x);

Tensor equal(const TensorLike& x, const TensorLike& y);
Tensor not_equal(const TensorLike& x, const TensorLike& y);
Tensor less_than(const TensorLike& x, const TensorLike& y);
Tensor less_equal(const TensorLike& x, const TensorLike& y);
Tensor greater_than(const TensorLike& x, const TensorLike& y);
Tensor greater_equal(const TensorLike& x, const TensorLike& y);
Tensor isnan(Tensor x);
Tensor isinf(Tensor x);
Tensor isfinite(Tensor x);
Tensor where(Tensor condition, const TensorLike& x, const TensorLike& y);

/// Of integers or bools.
Tensor bitwise_and(const TensorLike& x, const TensorLike& y);
Tensor bitwise_or(const TensorLike& x, const TensorLike& y);
Tensor bitwise_xor(const TensorLike& x, const TensorLike& y);
Tensor bitwise_not(Tensor x);
Tensor bitwise_left_shift(const TensorLike& x, const TensorLike& y);
Tensor bitwise_right_shift(const TensorLike& x, const TensorLike& y);

/// These give bool, and take any element that is not zero as true.
Tensor logical_and(Tensor x, Tensor y);
Tensor logical_or(Tensor x, Tensor y);
Tensor logical_xor(Tensor x, Tensor y);
Tensor logical_not(Tensor x);

inline Tensor operator+(const TensorLike& x, const TensorLike& y) { return add(x, y); }
inline Tensor operator-(const TensorLike& x, const TensorLike& y) { return subtract(x, y); }
inline Tensor operator*(const TensorLike& x, const TensorLike& y) { return multiply(x, y); }
inline Tensor operator/(const TensorLike& x, const TensorLike& y) { return divide(x, y); }
inline Tensor operator-(Tensor x) { return negate(x); }
inline Tensor operator~(Tensor x) { return bitwise_not(x); }

/// One must be a tensor. Otherwise the operators below would also compare two dims, and give no bool.
template <typename X, typename Y>
concept TensorOperands = std::convertible_to<X, TensorLike> && std::convertible_to<Y, TensorLike> &&
                         (std::same_as<X, Tensor> || std::same_as<Y, Tensor>);

// As in NumPy. `==` compares the elements, where Tensor::same_as compares the handles.
// clang-format off
template <typename X, TensorOperands<X> Y> Tensor operator==(const X& x, const Y& y) { return equal(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator!=(const X& x, const Y& y) { return not_equal(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator<(const X& x, const Y& y) { return less_than(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator<=(const X& x, const Y& y) { return less_equal(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator>(const X& x, const Y& y) { return greater_than(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator>=(const X& x, const Y& y) { return greater_equal(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator%(const X& x, const Y& y) { return remainder(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator&(const X& x, const Y& y) { return bitwise_and(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator|(const X& x, const Y& y) { return bitwise_or(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator^(const X& x, const Y& y) { return bitwise_xor(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator<<(const X& x, const Y& y) { return bitwise_left_shift(x, y); }
template <typename X, TensorOperands<X> Y> Tensor operator>>(const X& x, const Y& y) { return bitwise_right_shift(x, y); }
// clang-format on

/// The sum of tensors of one shape, from left to right.
Tensor add_n(const Tensors& inputs);
/// `y` is a number. elementwise_pow takes a tensor there.
Tensor pow(Tensor x, Scalar y);
Tensor sqrt(Tensor x);
Tensor rsqrt(Tensor x);
Tensor square(Tensor x);
Tensor reciprocal(Tensor x);
/// NaN stays. Where min > max the result is max. A bound may have any dtype, or lie beyond that of x.
Tensor clip(Tensor x, const std::optional<TensorLike>& min, const std::optional<TensorLike>& max);
/// 0 where x is negative, y where it is zero, and 1 where it is positive. NaN stays.
Tensor heaviside(Tensor x, const TensorLike& y);
/// x + weight * (y - x), which is exactly y at a weight of 1.
Tensor lerp(Tensor x, Tensor y, const TensorLike& weight);
/// x * factor + bias, or (x + bias) * factor. Both are cast to the dtype that x is computed in.
Tensor scale(Tensor x, const TensorLike& factor, Scalar bias, bool bias_after_scale = true);
/// sqrt(x * x + y * y), with no overflow or underflow on the way.
Tensor hypot(const TensorLike& x, const TensorLike& y);
Tensor log2(Tensor x);
Tensor log10(Tensor x);
/// Where one operand is NaN, these give the other.
Tensor fmax(Tensor x, Tensor y);
Tensor fmin(Tensor x, Tensor y);

/// These neither cancel near 0 nor overflow before their result does. Outside its domain, each gives NaN.
Tensor tan(Tensor x);
Tensor asin(Tensor x);
Tensor acos(Tensor x);
Tensor atan(Tensor x);
/// The angle of the point (x, y), from -pi to pi.
Tensor atan2(const TensorLike& y, const TensorLike& x);
Tensor sinh(Tensor x);
Tensor cosh(Tensor x);
Tensor asinh(Tensor x);
Tensor acosh(Tensor x);
Tensor atanh(Tensor x);

}  // namespace primfuse
