#include "decomp/spatial/overlap_add.h"

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/indexing/positions.h"
#include "decomp/reductions/reductions.h"
#include "decomp/shapes/rearrange.h"
#include "decomp/shapes/shapes.h"
#include "ir/prim.h"

namespace primfuse {

// Each pixel gathers from the few windows that can reach it, so no two threads write to one place.
Tensor overlap_add(Tensor columns, const Shape& image, const Windows& windows) {
  if (columns.rank() != 3) fail("needs the axes [batch, channels * taps, positions], got {}", columns.type());
  Graph& graph = columns.graph();
  windows.check(full(graph, concatenated({1, 1}, image), 0, columns.dtype()));
  const int rank = windows.rank();

  // These three have the axes [windows that reach a pixel..., image...].
  Tensor tap = full(graph, {}, 0, DType::i64);
  Tensor position = tap;
  Tensor covers = full(graph, {}, true, DType::boolean);
  Dim positions = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = windows.stride[axis], dilation = windows.dilation[axis];
    const Dim before = windows.padding.before[axis], span = windows.span(axis);
    const Dim extent = before + image[axis] + windows.padding.after[axis];
    graph.constraints().require_at_most(span, extent, "a window that spans {} does not fit in {}", span,
                                        extent);
    const Dim count = floor_div(extent - span, stride) + 1;

    const Tensor pixel = along_axis(arange(graph, before, before + image[axis]), rank + axis, 2 * rank);
    const Tensor window =
        pixel / stride - along_axis(arange(graph, 0, ceil_div(span, stride)), axis, 2 * rank);
    const Tensor within = pixel - window * stride;
    const Tensor exists = logical_and(greater_equal(window, 0), less_than(window, count));
    const Tensor on_tap = logical_and(less_than(within, span), equal(truncated_mod(within, dilation), 0));
    covers = logical_and(covers, logical_and(exists, on_tap));
    tap = tap * windows.size[axis] + within / dilation;
    position = position * count + window;
    positions *= count;
  }

  const Dim taps = element_count(to_shape(windows.size));
  const Dim channels = floor_div(columns.dim(1), taps);
  graph.constraints().require_equal(columns.dim(1), channels * taps,
                                    "axis 1 of {} must be a multiple of the {} taps", columns.type(), taps);
  graph.constraints().require_equal(columns.dim(2), positions, "an image of {} has {} windows, got {}", image,
                                    positions, columns.type());
  const Tensor planes = prim::reshape(columns, {columns.dim(0), channels, taps * positions});
  return sum(gather_or_zero(planes, tap * positions + position, covers, 2), axis_run(2, rank));
}

}  // namespace primfuse
