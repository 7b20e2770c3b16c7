#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "ir/dtype.h"
#include "ir/scalar_op.h"

namespace primfuse {

/// One value of a dtype, for use at compile time. Equality is of bits: -0 is not 0, and NaN is NaN.
class Scalar {
 public:
  Scalar() = default;
  /// Both convert as `cast` does: reals round to nearest even, integers wrap, real to integer saturates.
  static Scalar real(double value, DType dtype = DType::f64);
  static Scalar integer(int64_t value, DType dtype = DType::i64);
  /// The least and greatest values; infinite for reals.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  static Scalar load(DType dtype, const void* address);
  void store(void* address) const;

  DType dtype() const { return dtype_; }
  double as_real() const;
  /// Of an integer or bool. A u64 keeps its bits.
  int64_t as_integer() const { return bits_; }
  /// The value, if an int64 holds it exactly. -0 does not count.
  std::optional<int64_t> whole() const;
  Scalar cast(DType to) const;

  auto operator<=>(const Scalar&) const = default;

 private:
  Scalar(DType dtype, int64_t bits) : dtype_(dtype), bits_(bits) {}

  DType dtype_ = DType::i64;
  int64_t bits_ = 0;  ///< An extended integer, or the bits of a double.
};

/// `op` with the semantics that kernels give it, on operands that its type rule accepts.
Scalar compute(ScalarOp op, std::span<const Scalar> operands);
/// elementwise_pow whose exponent is one constant: 0.5 and -0.5 are the square root and its reciprocal.
Scalar constant_power(Scalar base, Scalar exponent);

/// As .pf writes it, with enough digits to read back the same value.
std::string to_text(const Scalar& value);

}  // namespace primfuse
