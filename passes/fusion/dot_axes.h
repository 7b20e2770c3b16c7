#pragma once

#include <optional>

#include "passes/fusion/kernel.h"

namespace primfuse {

/// The roles of a dot kernel's axes. They follow from the strides of its operands, and not from the graph:
/// where `b` is broadcast along the batch, the batch is just more rows.
struct DotAxes {
  StepId dot;
  StepId a, b;  ///< The operands, beneath a cast to the accumulator's type.
  StepId sum;   ///< The sum over the dot's blocks, or else the dot.
  /// Of the kept axes that only `a` varies along, the one with the least stride in the result.
  std::optional<int> row;
  /// Likewise for `b`. A finished dot kernel has one.
  std::optional<int> column;
  Axes rows;  ///< All the kept axes that only `a` varies along. `row` is the last.
};

DotAxes dot_axes(const Kernel& kernel);
/// Of the loads that a step is computed from, the first that varies along the most axes: a weight's codes.
StepId main_load(const Kernel& kernel, StepId id);
/// The main load of `b`.
const step::Load& second_operand(const Kernel& kernel);
/// Whether an operand is anything but a load of the accumulator's type.
bool has_narrow_operand(const Kernel& kernel);
/// Whether the dot sums in i32, and each operand is u8, i8 or i16. Instructions multiply those by the word.
bool sums_narrow_integers(const Kernel& kernel);
/// The layout of such a dot's `b`, if that is stored in words which it can multiply with little or no change.
std::optional<WordLayout> stored_words(const Kernel& kernel);

/// The roles of an attention kernel's steps and axes.
struct AttentionAxes {
  StepId queries, keys, values;  ///< The loads.
  StepId scores, logits, attend;
  int key, depth;
  Axes columns;  ///< Along which the values vary, and the logits do not.
  Axes batch;    ///< The other kept axes that have keys or values of their own.
  Axes rows;     ///< The rest.
};

AttentionAxes attention_axes(const Kernel& kernel);

}  // namespace primfuse
