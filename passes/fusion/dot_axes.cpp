#include "passes/fusion/dot_axes.h"

#include <algorithm>

namespace primfuse {

DotAxes dot_axes(const Kernel& kernel) {
  const auto dot = std::ranges::find_if(kernel.steps, &Step::is<step::Dot>);
  const auto sum = std::ranges::find_if(kernel.steps, &Step::is<step::Reduce>);
  const auto id_of = [&](auto step) { return static_cast<StepId>(step - kernel.steps.begin()); };
  const auto narrow = [&](StepId id) {
    return kernel.steps[id].is<Cast>() ? kernel.steps[id].operands[0] : id;
  };
  DotAxes roles{id_of(dot), narrow(dot->operands[0]), narrow(dot->operands[1]),
                id_of(sum == kernel.steps.end() ? dot : sum)};
  const std::vector<Axes> varying = varying_axes(kernel);
  // Kept axes are in the order of the result, so the last of a role has the least stride.
  for (const int axis : kernel.kept_axes()) {
    const bool in_a = std::ranges::count(varying[roles.a], axis) != 0;
    const bool in_b = std::ranges::count(varying[roles.b], axis) != 0;
    if (in_a != in_b) (in_a ? roles.row : roles.column) = axis;
    if (in_a && !in_b) roles.rows.push_back(axis);
  }
  return roles;
}

StepId main_load(const Kernel& kernel, StepId id) {
  const std::vector<Axes> varying = varying_axes(kernel);
  return std::ranges::max(steps_beneath(kernel, id), {}, [&](StepId step) {
    return std::pair(kernel.steps[step].is<step::Load>(), varying[step].size());
  });
}

const step::Load& second_operand(const Kernel& kernel) {
  return *kernel.steps[main_load(kernel, dot_axes(kernel).b)].as<step::Load>();
}

bool has_narrow_operand(const Kernel& kernel) {
  const std::vector<StepId>& operands = kernel.steps[dot_axes(kernel).dot].operands;
  return !std::ranges::all_of(operands, [&](StepId id) { return kernel.steps[id].is<step::Load>(); });
}

bool sums_narrow_integers(const Kernel& kernel) {
  const DotAxes roles = dot_axes(kernel);
  const auto is_narrow = [&](StepId id) {
    const DType dtype = kernel.steps[id].dtype;
    return dtype == DType::u8 || dtype == DType::i8 || dtype == DType::i16;
  };
  return kernel.steps[roles.dot].dtype == DType::i32 && is_narrow(roles.a) && is_narrow(roles.b);
}

std::optional<WordLayout> stored_words(const Kernel& kernel) {
  const Step& b = kernel.steps[dot_axes(kernel).b];
  const auto* load = b.as<step::Load>();
  const auto words = load && load->panels ? load->panels->words : std::nullopt;
  return words && (words->bits >= 8 || is_unsigned(b.dtype)) ? words : std::nullopt;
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
