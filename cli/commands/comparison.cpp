#include "cli/commands/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace primfuse {
namespace {

/// Holds every value of every dtype exactly.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

struct Limits {
  double relative = 0, absolute = 0;
};

/// Loose enough for a whole model whose reference summed in another order.
Limits default_limits(DType dtype) {
  switch (dtype) {
    case DType::f64: return {1e-7, 1e-9};
    case DType::f32: return {1e-3, 1e-5};
    case DType::f16: return {1e-2, 1e-3};
    case DType::bf16: return {5e-2, 1e-2};
    default: return {};
  }
}

Limits limits_for(DType actual, DType expected, const AllowedError& allowed) {
  if (actual == DType::boolean) return {};
  if (is_integer(actual)) return {0, allowed.absolute.value_or(0)};
  const Limits a = default_limits(actual), b = default_limits(expected);
  return {allowed.relative.value_or(std::max(a.relative, b.relative)),
          allowed.absolute.value_or(std::max(a.absolute, b.absolute))};
}

Wide widened(Scalar value) {
  if (is_real(value.dtype())) return value.as_real();
  if (is_unsigned(value.dtype())) return static_cast<uint64_t>(value.as_integer());
  return value.as_integer();
}

Wide distance(Wide a, Wide b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : std::numeric_limits<Wide>::infinity();
}

/// The first of the largest errors seen.
struct Worst {
  Wide error = 0;
  int64_t index = 0;

  void consider(Wide candidate, int64_t at) {
    if (candidate > error) *this = {candidate, at};
  }
};

std::string describe(const Worst& worst, const Array& actual, const Array& expected) {
  Ints position = dense_strides(actual.shape());
  for (size_t axis = 0; axis < position.size(); ++axis) {
    position[axis] = worst.index / position[axis] % actual.shape()[axis];
  }
  return fmt::format("{:.3g} at [{}] (got {}, expected {})", static_cast<double>(worst.error),
                     joined(position), actual.at(worst.index), expected.at(worst.index));
}

}  // namespace

bool are_comparable(DType a, DType b) { return is_real(a) == is_real(b) && is_integer(a) == is_integer(b); }

Comparison compare(const Array& actual, const Array& expected, const AllowedError& allowed) {
  if (actual.shape() != expected.shape() || !are_comparable(actual.dtype(), expected.dtype())) {
    return {false, fmt::format("differs: got {}, expected {}", actual.type(), expected.type())};
  }
  const Limits limits = limits_for(actual.dtype(), expected.dtype(), allowed);
  Worst overall, beyond_limits;
  int64_t misses = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const Wide wanted = widened(expected.at(i));
    const Wide error = distance(widened(actual.at(i)), wanted);
    overall.consider(error, i);
    if (error == 0 ||
        (std::isfinite(error) && error <= limits.absolute + limits.relative * std::abs(wanted))) {
      continue;
    }
    beyond_limits.consider(error, i);
    ++misses;
  }

  if (overall.error == 0) return {true, "matches: largest error 0"};
  const std::string largest = "largest error " + describe(overall, actual, expected);
  if (misses == 0) return {true, "matches: " + largest};
  std::string report = fmt::format("differs in {} of {} elements, with --rtol {} --atol {}: {}", misses,
                                   actual.size(), limits.relative, limits.absolute, largest);
  if (beyond_limits.index != overall.index) {
    report += "; largest beyond the tolerance " + describe(beyond_limits, actual, expected);
  }
  return {false, report};
}

}  // namespace primfuse
