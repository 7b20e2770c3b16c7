#include "decomp/reductions/sorting.h"

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/indexing/positions.h"
#include "decomp/shapes/rearrange.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// Unsigned integers that are ordered as the elements of x are.
Tensor order_keys(Tensor x) {
  const bool wide = byte_size(x.dtype()) == 8;
  const DType key = wide ? DType::u64 : DType::u32;
  const Scalar sign = Scalar::lowest(wide ? DType::i64 : DType::i32).cast(key);
  if (!is_real(x.dtype())) return is_signed(x.dtype()) ? bitwise_xor(cast(x, key), sign) : cast(x, key);
  const Tensor value = widened(x);
  const Tensor bits = bitcast(value, key);
  const Tensor ordered = where(less_than(value, 0), bitwise_not(bits), bitwise_or(bits, sign));
  return where(isnan(value), Scalar::highest(key), ordered);
}

}  // namespace

std::tuple<Tensor, Tensor> topk(Tensor x, const Dim& k, int64_t axis, bool largest) {
  const int along = resolve_axis(axis, x.rank());
  const Tensor keys = order_keys(move_axis(x, along, -1));
  const Tensor indices = move_axis(prim::sort(largest ? bitwise_not(keys) : keys, k), -1, along);
  return {gather_elements(x, indices, along), indices};
}

}  // namespace primfuse
