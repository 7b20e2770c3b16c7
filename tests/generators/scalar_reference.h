#pragma once

#include <cstdint>
#include <vector>

#include "ir/dtype.h"
#include "ir/scalar_op.h"

/// What the scalar ops must give, in plain C++ and in a type wide enough for every dtype.
namespace primfuse::test {

/// Holds every i64, u64 and f64 exactly.
using Number = long double;

Number decode(uint64_t bits, DType dtype);

/// Requires a value that `dtype` holds.
uint64_t encode(Number value, DType dtype);

Number reference_convert(Number value, DType from, DType to);
Number reference_apply(ScalarOp op, DType dtype, const std::vector<Number>& x);

/// The limits of `dtype`, its special values and a few ordinary ones.
std::vector<Number> edge_values(DType dtype);

/// Values of `dtype` at and beside the ties and limits of every other dtype.
std::vector<Number> conversion_values(DType dtype);

}  // namespace primfuse::test
