#include "passes/fusion/dot_axes.h"

#include <algorithm>

namespace primfuse {

DotAxes dot_axes(const Kernel& kernel) {
  const auto dot = std::ranges::find_if(kernel.steps, &Step::is<step::Dot>);
  const auto load_of = [&](StepId id) {
    return kernel.steps[id].is<Cast>() ? kernel.steps[id].operands[0] : id;
  };
  DotAxes roles{static_cast<StepId>(dot - kernel.steps.begin()), load_of(dot->operands[0]),
                load_of(dot->operands[1])};
  const std::vector<Axes> varying = varying_axes(kernel);
  // Kept axes are in the order of the result, so the last of a role has the least stride.
  for (const int axis : kernel.kept_axes()) {
    const bool in_a = std::ranges::count(varying[roles.a], axis) != 0;
    const bool in_b = std::ranges::count(varying[roles.b], axis) != 0;
    if (in_a != in_b) (in_a ? roles.row : roles.column) = axis;
  }
  return roles;
}

const step::Load& second_operand(const Kernel& kernel) {
  return *kernel.steps[dot_axes(kernel).b].as<step::Load>();
}

AttentionAxes attention_axes(const Kernel& kernel) {
  const auto scores = std::ranges::find_if(kernel.steps, &Step::is<step::Scores>);
  const auto attend = std::ranges::find_if(kernel.steps, &Step::is<step::Attend>);
  const auto id_of = [&](auto step) { return static_cast<StepId>(step - kernel.steps.begin()); };
  AttentionAxes roles{
      scores->operands[0], scores->operands[1], attend->operands[1],      id_of(scores),
      attend->operands[0], id_of(attend),       kernel.reduced_axes()[0], kernel.reduced_axes()[1]};
  const std::vector<Axes> varying = varying_axes(kernel);
  for (const int axis : kernel.kept_axes()) {
    const auto varies = [&](StepId id) { return std::ranges::count(varying[id], axis) != 0; };
    (varies(roles.values) && !varies(roles.logits) ? roles.columns
     : varies(roles.keys) || varies(roles.values)  ? roles.batch
                                                   : roles.rows)
        .push_back(axis);
  }
  return roles;
}

}  // namespace primfuse
