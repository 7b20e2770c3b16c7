#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing/positions.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// What the negative amounts cut, and what the positive ones add.
std::pair<Padding, Padding> by_sign(Tensor x, const Padding& padding) {
  if (std::ssize(padding.before) != x.rank() || std::ssize(padding.after) != x.rank()) {
    fail("padding {} needs {} amounts on each side, got {} and {}", x.type(), x.rank(), padding.before,
         padding.after);
  }
  Padding cuts, added;
  for (int axis = 0; axis < x.rank(); ++axis) {
    cuts.before.push_back(max(-padding.before[axis], 0));
    cuts.after.push_back(max(-padding.after[axis], 0));
    added.before.push_back(max(padding.before[axis], 0));
    added.after.push_back(max(padding.after[axis], 0));
  }
  return {cuts, added};
}

Tensor cut(Tensor x, const Padding& cuts) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = shape[axis] - cuts.before[axis] - cuts.after[axis];
  return shape == x.shape() ? x : prim::slice(x, cuts.before, Ints(x.rank(), 1), shape);
}

Tensor filled(Tensor x, const Padding& added, const TensorLike& value) {
  const Tensor filler = full(x.graph(), {}, value.tensor() ? reshape(*value.tensor(), {}) : value, x.dtype());
  if (filler.uniform()) return prim::pad(x, added.before, added.after, *filler.uniform());
  const Tensor inside =
      prim::pad(full(x.graph(), x.shape(), true, DType::boolean), added.before, added.after, literal(false));
  return where(inside, prim::pad(x, added.before, added.after, Scalar::integer(0, x.dtype())), filler);
}

/// The amounts before and after each axis alternate. A lone one is for all sides.
Tensor pad_rule(Tensor x, Shape amounts, const TensorLike& value, const std::string& mode) {
  require_choice("mode", mode, {"constant", "reflect", "symmetric", "replicate", "edge", "circular", "wrap"});
  if (amounts.size() == 1) amounts = Shape(size_t{2} * x.rank(), amounts[0]);
  Padding padding;
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 ? padding.after : padding.before).push_back(amounts[i]);
  if (mode == "constant") return pad(x, padding, value);
  return pad(x, padding,
             mode == "reflect"                       ? Border::reflect
             : mode == "symmetric"                   ? Border::symmetric
             : mode == "replicate" || mode == "edge" ? Border::edge
                                                     : Border::wrap);
}

/// The amounts start with the last spatial axis.
Tensor pad3d(Tensor x, const Shape& amounts, const std::string& mode, Scalar value,
             const std::string& data_format) {
  if (amounts.size() != 6) fail("needs 6 amounts, got {}", amounts);
  Shape by_axis(10);
  const size_t last = has_channels_last(data_format) ? 3 : 4;
  for (size_t i = 0; i < amounts.size(); ++i) by_axis[2 * (last - i / 2) + i % 2] = amounts[i];
  return pad_rule(x, by_axis, value.cast(x.dtype()), mode);
}

}  // namespace

Tensor source_of(Tensor position, const Dim& extent, Border border) {
  if (border == Border::edge) return maximum(minimum(position, extent - 1), 0);
  if (border == Border::wrap) return remainder(position, extent);
  const bool repeats_edge = border == Border::symmetric;
  const Dim period = max(repeats_edge ? 2 * extent : 2 * extent - 2, 1);
  const Tensor phase = remainder(position, period);
  return minimum(phase, (repeats_edge ? period - 1 : period) - phase);
}

Tensor pad(Tensor x, const Padding& padding, const TensorLike& value) {
  const auto [cuts, added] = by_sign(x, padding);
  for (int axis = 0; axis < x.rank(); ++axis) {
    // A cut that is longer than x goes on into the padding at the other end.
    const auto overruns = [&](const Dim& taken, const Dim& opposite) {
      return opposite != 0 && !provably_at_most(taken, x.dim(axis));
    };
    if (overruns(cuts.before[axis], added.after[axis]) || overruns(cuts.after[axis], added.before[axis]))
      return cut(filled(x, added, value), cuts);
  }
  return filled(cut(x, cuts), added, value);
}

Tensor pad(Tensor x, const Padding& padding, Border border) {
  const auto [cuts, rest] = by_sign(x, padding);
  x = cut(x, cuts);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (rest.before[axis] == 0 && rest.after[axis] == 0) continue;
    const Dim extent = x.dim(axis), first = -rest.before[axis], end = extent + rest.after[axis];
    const auto taken = [&](const Dim& from, const Dim& to) {
      return gather(x, source_of(arange(x.graph(), from, to), extent, border), axis);
    };
    // A gather along the last axis takes one element at a time, unless a stencil sees that it repeats the
    // edge.
    x = axis == x.rank() - 1 && border != Border::edge
            ? concat({taken(first, 0), x, taken(extent, end)}, axis)
            : taken(first, end);
  }
  return x;
}

Tensor crop_or_pad(Tensor x, const Shape& shape, bool centered) {
  if (std::ssize(shape) != x.rank()) fail("needs an extent for each axis of {}, got {}", x.type(), shape);
  const auto share_before = [&](const Dim& total) { return centered ? floor_div(total, 2) : 0; };
  Shape starts, kept;
  Padding padding;
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.graph().constraints().require_at_most(0, shape[axis], "no extent may be negative, got {}", shape);
    kept.push_back(min(x.dim(axis), shape[axis]));
    starts.push_back(share_before(max(x.dim(axis) - shape[axis], 0)));
    padding.before.push_back(share_before(max(shape[axis] - x.dim(axis), 0)));
    padding.after.push_back(shape[axis] - kept.back() - padding.before.back());
  }
  if (kept != x.shape()) x = prim::slice(x, starts, Ints(x.rank(), 1), kept);
  return kept == shape ? x : prim::pad(x, padding.before, padding.after, Scalar::integer(0, x.dtype()));
}

void add_padding_rules(Rules& rules) {
  rules.add("pad", pad_rule, "x", "paddings", arg("pad_value") = 0, arg("mode") = "constant");
  rules.add("pad3d", pad3d, "x", "paddings", arg("mode") = "constant", arg("pad_value") = 0.0,
            arg("data_format") = "NCDHW");
  rules.add("crop_or_pad", crop_or_pad, "x", "shape", arg("centered") = false);
}

}  // namespace primfuse
