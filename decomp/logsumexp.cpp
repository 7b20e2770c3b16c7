#include "decomp/logsumexp.h"

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/reductions.h"
#include "ir/prim.h"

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

void add_logsumexp_rule(Rules& rules) {
  rules.add("logsumexp", logsumexp, "x", arg("axis") = Ints{}, arg("keepdim") = false);
}

}  // namespace primfuse
