#include "decomp/reductions/logsumexp.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/families.h"
#include "decomp/reductions/reductions.h"
#include "decomp/shapes/rearrange.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {

Tensor logsumexp(Tensor x, const Ints& axes, bool keepdim) {
  return in_f32(require_real(x), [&](Tensor wide) {
    // Shifting by an infinite maximum would give NaN.
    const Tensor peak = max(wide, axes, keep_dims);
    const Tensor shift = where(isinf(peak), 0, peak);
    const Tensor total = sum(exp(wide - shift), axes, keepdim);
    return log(total) + prim::reshape(shift, total.shape());
  });
}

// No one shift suits every prefix, so this is a loop and not a scan of exponentials.
Tensor logcumsumexp(Tensor x, int64_t axis) {
  const Tensor terms = move_axis(cast(require_real(x), DType::f64), axis, 0);
  const Tensor nothing =
      full(x.graph(), subshape(terms.shape(), 1, terms.rank()), Scalar::lowest(DType::f64), DType::f64);
  const Tensors totals =
      loop(x.graph(), {.trips = terms.dim(0)}, {nothing}, {terms}, [](const Iteration& at) {
        const Tensor high = maximum(at.carried[0], at.slices[0]);
        const Tensor low = minimum(at.carried[0], at.slices[0]);
        const Tensor total = where(isinf(high), high, high + log1p(exp(low - high)));
        return Tensors{total, total};
      });
  return cast(move_axis(totals[1], 0, axis), x.dtype());
}

void add_logsumexp_rules(Rules& rules) {
  rules.add("logcumsumexp", logcumsumexp, "x", arg("axis") = -1);
  rules.add("logsumexp", logsumexp, "x", arg("axis") = Ints{}, arg("keepdim") = false);
}

}  // namespace primfuse
