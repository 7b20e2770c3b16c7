#include "passes/dot_axes.h"

#include <algorithm>

namespace primfuse {

DotAxes dot_axes(const Kernel& kernel) {
  const auto dot = std::ranges::find_if(kernel.steps, &Step::is<step::Dot>);
  DotAxes roles{static_cast<StepId>(dot - kernel.steps.begin()), dot->operands[0], dot->operands[1]};
  const std::vector<Axes> varying = varying_axes(kernel);
  // Kept axes are in the order of the result, so the last of a role has the least stride.
  for (const int axis : kernel.kept_axes()) {
    const bool in_a = std::ranges::count(varying[roles.a], axis) != 0;
    const bool in_b = std::ranges::count(varying[roles.b], axis) != 0;
    if (in_a != in_b) (in_a ? roles.row : roles.column) = axis;
  }
  return roles;
}

}  // namespace primfuse
