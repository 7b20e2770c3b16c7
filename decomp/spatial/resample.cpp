#include "decomp/spatial/resample.h"

#include <cmath>

#include "decomp/elementwise/elementwise.h"
#include "decomp/reductions/reductions.h"
#include "decomp/shapes/shapes.h"

namespace primfuse {

Tensor response(Tensor distance, const Filter& filter) {
  if (!filter.cubic) return maximum(1 - distance, 0);
  const double a = filter.cubic_a;
  const Tensor inner = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Tensor outer = a * (((distance - 5) * distance + 8) * distance - 4);
  return where(less_equal(distance, 1), inner, where(less_than(distance, 2), outer, 0));
}

Tensor take_clamped(Tensor x, int axis, Tensor positions) {
  return gather(x, maximum(minimum(cast(positions, DType::i64), x.dim(axis) - 1), 0), axis);
}

Tensor interpolate(Tensor x, int axis, Tensor positions, const Filter& filter) {
  const int64_t reach =
      Scalar::real(std::ceil((filter.cubic ? 2 : 1) / filter.bandwidth), DType::i32).as_integer();
  const Tensor centres = unsqueeze(positions, {1});
  const Tensor taps = floor(centres) + arange(x.graph(), 1 - reach, 1 + reach, 1, DType::f64);
  Tensor weights = response(abs(taps - centres) * filter.bandwidth, filter);
  if (filter.excludes_outside)
    weights = where(logical_and(greater_equal(taps, 0), less_than(taps, x.dim(axis))), weights, 0);
  if (filter.excludes_outside || filter.bandwidth < 1) weights = weights / sum(weights, {1}, keep_dims);

  const Shape along_axis = concatenated(weights.shape(), Shape(x.rank() - axis - 1, 1));
  return sum(take_clamped(x, axis, taps) * reshape(cast(weights, x.dtype()), along_axis, true), {axis + 1});
}

}  // namespace primfuse
