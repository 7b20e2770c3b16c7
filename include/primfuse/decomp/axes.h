#pragma once

#include "ir/graph.h"

namespace primfuse {

/// An axis among `rank` of them, counted from 0; a negative one counts from the end.
/// Throws Error if there is no such axis.
int resolve_axis(int64_t axis, int rank);
/// The listed axes of x in ascending order, each once. An empty list means all of them.
/// A 0-D tensor accepts the axes 0 and -1, and gives none.
Axes resolve_axes(Tensor x, const Ints& axes);

/// first, first + step, ...: `count` axes.
Ints axis_run(int64_t first, int64_t count, int64_t step = 1);

/// The shape with an extent of 1 put in at each of `axes` in turn, counted in the shape as it grows.
Shape with_unit_axes(Shape shape, const Ints& axes);
/// The shape without `axes`, which ascend.
Shape without_axes(Shape shape, const Axes& axes);

}  // namespace primfuse
