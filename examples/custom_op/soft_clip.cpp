#include "primfuse/builder.h"

namespace {

using primfuse::Tensor;

/// Unlike the func in soft_clip.pf, this serves every rank and real dtype.
Tensor soft_clip(Tensor x, double limit) {
  return in_f32(x, [&](Tensor wide) { return limit * tanh(wide / limit); });
}

}  // namespace

void primfuse::add_rules(Rules& rules) { rules.add("soft_clip", soft_clip, "x", arg("limit") = 1.0); }
