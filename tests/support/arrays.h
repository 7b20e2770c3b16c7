#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <ostream>
#include <vector>

#include "ir/array.h"

namespace primfuse {

enum class Seed : uint64_t {};

/// Values in [low, high], rounded to `dtype`. The same seed gives the same values on every platform.
Array uniform(DType dtype, Ints shape, double low, double high, Seed seed = {});
/// Of f32.
Array uniform(Ints shape, double low, double high, Seed seed = {});

/// Each value is cast to `dtype`.
Array array_of(DType dtype, Ints shape, const std::vector<double>& values);
std::vector<double> values_of(const Array& array);
/// The f64 array of `function` at each element.
Array map_f64(const Array& array, const std::function<double(double)>& function);

/// An element may be off by absolute + relative * |expected|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// Matches an array of the same shape whose elements are within the tolerance. NaN matches only NaN, and an
/// infinity only itself. The dtypes may differ, so that `expected` can be f64; two integers compare exactly.
testing::Matcher<const Array&> IsClose(Array expected, Tolerance tolerance);  // NOLINT(*-identifier-naming)

void PrintTo(const Array& array, std::ostream* out);  // NOLINT(*-identifier-naming)

}  // namespace primfuse
