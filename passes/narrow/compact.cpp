#include "passes/narrow/compact.h"

#include <deque>

#include "ir/prim.h"

namespace primfuse {
namespace {

/// In memory order, a tensor is runs along which its elements vary, and runs along which they repeat.
struct Run {
  Dim extent;
  bool varies;
};

std::deque<Run> runs_of(const Shape& small, const Shape& large) {
  std::deque<Run> runs;
  for (size_t axis = 0; axis < small.size(); ++axis) {
    for (const Run& run : {Run{small[axis], true}, Run{*exact_quotient(large[axis], small[axis]), false}}) {
      if (run.extent == 1) continue;
      if (runs.empty() || runs.back().varies != run.varies) runs.push_back({1, run.varies});
      runs.back().extent *= run.extent;
    }
  }
  return runs;
}

/// The compact shape after a reshape. Nothing if some axis would repeat first and vary then.
std::optional<Shape> regrouped(std::deque<Run> runs, const Shape& large) {
  Shape small;
  for (Dim left : large) {
    Dim& extent = small.emplace_back(1);
    for (bool repeats = false; left != 1;) {
      if (runs.empty() || (repeats && runs[0].varies)) return std::nullopt;
      const Dim taken = exact_quotient(left, runs[0].extent) ? runs[0].extent : left;
      const auto rest = exact_quotient(runs[0].extent, taken);
      if (!rest) return std::nullopt;
      repeats = !runs[0].varies;
      if (!repeats) extent *= taken;
      left = *exact_quotient(left, taken);
      runs[0].extent = *rest;
      if (*rest == 1) runs.pop_front();
    }
  }
  return small;
}

/// A slice, a window or an expand leaves alone the axes along which nothing varies. A slice may also take
/// whole blocks.
std::optional<Tensor> around_single_axes(Tensor view, Tensor small) {
  const Shape from = view.operand(0).shape();
  Shape shape = small.shape();
  if (const auto* window = view.producer_as<Window>()) {
    if (shape[window->axis] != 1) return std::nullopt;
    shape.insert(shape.begin() + window->axis, 1);
    return prim::reshape(small, shape);
  }
  const auto* slice = view.producer_as<Slice>();
  Slice own{Shape(shape.size()), Ints(shape.size(), 1), shape};
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (shape[axis] == 1 || (view.dim(axis) == from[axis] && (!slice || slice->steps[axis] == 1))) continue;
    if (!slice) return std::nullopt;
    const Dim block = *exact_quotient(from[axis], shape[axis]);
    const auto start = exact_quotient(slice->starts[axis], block),
               count = exact_quotient(view.dim(axis), block);
    if (slice->steps[axis] == 1 && start && count) {
      own.starts[axis] = *start;
      own.shape[axis] = *count;
      continue;
    }
    shape[axis] = from[axis];
    own.starts[axis] = slice->starts[axis];
    own.steps[axis] = slice->steps[axis];
    own.shape[axis] = view.dim(axis);
  }
  return prim::append(own, {spread_to(small, shape)});
}

}  // namespace

Tensor compact(Tensor x) {
  if (x.uniform()) return prim::full(x.graph(), Shape(x.rank(), 1), *x.uniform());
  if (element_count(x.shape()) == 0 || !(x.node().is<Cast>() || is_view(x.node().op))) return x;
  const Tensor small = compact(x.operand(0));
  if (small.same_as(x.operand(0)) && !x.node().is<Expand>()) return x;
  return x.node().is<Cast>() ? prim::cast(small, x.dtype()) : compact_view(x, small);
}

Tensor spread_to(Tensor small, const Shape& shape) {
  if (small.shape() == shape) return small;
  Shape once;
  Shape repeated;
  for (int axis = 0; axis < small.rank(); ++axis) {
    const Dim extent = small.dim(axis);
    const bool has_blocks = extent != 1 && extent != shape[axis];
    once = concatenated(once, has_blocks ? Shape{extent, 1} : Shape{extent});
    repeated = concatenated(
        repeated, has_blocks ? Shape{extent, *exact_quotient(shape[axis], extent)} : Shape{shape[axis]});
  }
  if (repeated == shape) return prim::expand(small, shape);
  return prim::reshape(prim::expand(prim::reshape(small, once), repeated), shape);
}

Tensor compact_view(Tensor view, Tensor small) {
  const Op& op = view.node().op;
  const Shape from = view.operand(0).shape();
  if (view.node().is<Transpose>()) return prim::append(op, {small});
  if (view.node().is<Reshape>()) {
    if (const auto shape = regrouped(runs_of(small.shape(), from), view.shape()))
      return prim::reshape(small, *shape);
  } else if (const auto moved = around_single_axes(view, small)) {
    return *moved;
  }
  return prim::append(op, {spread_to(small, from)});
}

}  // namespace primfuse
