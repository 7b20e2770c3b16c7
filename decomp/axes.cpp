#include "decomp/axes.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace primfuse {

int resolve_axis(int64_t axis, int rank) {
  if (rank == 0) fail("a 0-D tensor has no axis {}", axis);
  if (axis < -rank || axis >= rank) fail("the axis must be from {} to {}, got {}", -rank, rank - 1, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes resolve_axes(Tensor x, const Ints& axes) {
  std::set<int> listed;
  for (const int64_t axis : axes) listed.insert(resolve_axis(axis, std::max(x.rank(), 1)));
  if (!axes.empty() && x.rank() > 0) return {listed.begin(), listed.end()};
  Axes all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Ints axis_run(int64_t first, int64_t count, int64_t step) {
  Ints axes;
  for (int64_t i = 0; i < count; ++i) axes.push_back(first + i * step);
  return axes;
}

Shape with_unit_axes(Shape shape, const Ints& axes) {
  for (const int64_t axis : axes) {
    shape.insert(shape.begin() + resolve_axis(axis, static_cast<int>(shape.size()) + 1), 1);
  }
  return shape;
}

Shape without_axes(Shape shape, const Axes& axes) {
  for (const int axis : std::views::reverse(axes)) shape.erase(shape.begin() + axis);
  return shape;
}

}  // namespace primfuse
