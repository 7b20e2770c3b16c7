#pragma once

#include <Halide.h>

#include "generators/scalar.h"
#include "ir/error.h"
#include "ir/scalar.h"

namespace primfuse {

/// Of any dtype but the half ones.
inline Halide::Expr to_expr(const Scalar& value) {
  const Halide::Type type = scalar::halide_type(value.dtype());
  if (is_real(value.dtype())) return scalar::real_constant(type, value.as_real());
  if (is_signed(value.dtype())) return Halide::Internal::make_const(type, value.as_integer());
  return Halide::Internal::make_const(type, static_cast<uint64_t>(value.as_integer()));
}

/// uint16 is taken for u16, not for a half type.
inline DType dtype_of(Halide::Type type) {
  for (const DTypeInfo& row : dtypes) {
    if (scalar::halide_type(row.dtype) == type) return row.dtype;
  }
  unreachable("no dtype has this Halide type");
}

}  // namespace primfuse
