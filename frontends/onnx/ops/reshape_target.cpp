#include "frontends/onnx/ops/reshape_target.h"

#include <algorithm>

namespace primfuse {
namespace {

/// From its range, or from a check such as the one that each tensor's extents have.
bool known_at_least(const Constraints& shapes, const Dim& extent, int64_t least) {
  return provably_at_most(least, extent) ||
         std::ranges::any_of(shapes.checks(), [&](const Constraint& check) {
           return check.kind == Constraint::Kind::at_most && check.a.constant() >= least && check.b == extent;
         });
}

/// 1 where the value, which is not negative, is 0, and otherwise 0.
Dim is_zero(const Dim& value) { return 1 - min(value, 1); }

/// An extent that divides the count of x is special only if x is empty. It stays as it is, and such a call is
/// checked, since a choice in every shape of a transformer would hide which of them are equal.
bool divides_count(const Dim& extent, Tensor x) {
  return !extent.constant() && exact_quotient(element_count(x.shape()), extent);
}

Dim with_zero_copied(Tensor x, const Dim& extent, int axis, const Shape& asked) {
  Constraints& shapes = x.graph().constraints();
  if (provably_different(extent, 0) || known_at_least(shapes, extent, 1)) return extent;
  if (axis >= x.rank()) {
    shapes.require_at_most(1, max(extent, -extent), "a 0 at axis {} of {} copies an axis that {} lacks", axis,
                           asked, x.type());
    return extent;
  }
  Dim copied = x.dim(axis);
  if (extent == 0 || extent == copied) return copied;
  if (divides_count(extent, x)) {
    shapes.require_at_most(min(copied, 1), extent,
                           "cannot reshape an empty {} to {}, where a 0 copies axis {}", x.type(), asked,
                           axis);
    return extent;
  }
  if (known_at_least(shapes, extent, 0)) return max(extent, is_zero(extent) * copied);
  return extent + is_zero(max(extent, -extent)) * copied;
}

}  // namespace

Shape resolved_target(Tensor x, Shape target, bool allow_zero) {
  Constraints& shapes = x.graph().constraints();
  const Shape asked = shapes.canonical(target);
  const bool infers = std::ranges::count(asked, -1) != 0;
  const int rank = static_cast<int>(asked.size());

  Shape is_inferred(rank, 0);
  Dim inferred_count = 0;
  Dim given_count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim& extent = asked[axis];
    target[axis] = allow_zero ? extent : with_zero_copied(x, extent, axis, asked);
    if (extent == -1) continue;
    if (!infers && !divides_count(extent, x) && !known_at_least(shapes, extent, 0)) {
      shapes.require_at_most(-1, extent, "the shape {} has an extent below -1", asked);
      is_inferred[axis] = max(-extent, 0);
      inferred_count += is_inferred[axis];
    }
    given_count *= is_inferred[axis] == 0 ? target[axis] : max(target[axis], is_inferred[axis]);
  }

  shapes.require_at_most(inferred_count, 1, "only one extent of {} may be -1", asked);
  if (infers || inferred_count != 0) {
    shapes.require_at_most(infers ? 1 : inferred_count, given_count,
                           "cannot reshape {} to {}: beside an extent of 0, -1 could be anything", x.type(),
                           asked);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (is_inferred[axis] == 0) continue;
    target[axis] = max(target[axis], is_inferred[axis] * floor_div(element_count(x.shape()), given_count));
  }
  return target;
}

}  // namespace primfuse
