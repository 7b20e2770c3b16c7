#pragma once

#include <optional>

#include "passes/fusion/kernel.h"

namespace primfuse {

/// The roles of a dot kernel's axes. They follow from the strides of its two loads, and not from the graph:
/// where `b` is broadcast along the batch, the batch is just more rows.
struct DotAxes {
  StepId dot, a, b;
  /// Of the kept axes that only `a` varies along, the one with the least stride in the result.
  std::optional<int> row;
  /// Likewise for `b`. A finished dot kernel has one.
  std::optional<int> column;
};

DotAxes dot_axes(const Kernel& kernel);
/// The load `b`.
const step::Load& second_operand(const Kernel& kernel);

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
