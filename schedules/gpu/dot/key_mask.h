#pragma once

#include "passes/fusion/dot_axes.h"
#include "schedules/gpu/values.h"

namespace primfuse::gpu {

/// The steps of an attention kernel that make a logit -inf, whatever finite score it has.
class KeyMask {
 public:
  explicit KeyMask(const Kernel& kernel);

  /// False also if there is no such step.
  bool depends_on_the_query() const { return depends_on_the_query(roles_.logits); }
  /// Whether the logit at this point is -inf. It does not compute the score.
  Expr hides(Values& values, const Point& point) const { return hides(roles_.logits, values, point); }

 private:
  /// The operands whose -inf passes through the step, of which a `where` takes only one.
  std::vector<StepId> passing_operands(StepId id) const;
  bool depends_on_the_query(StepId id) const;
  Expr hides(StepId id, Values& values, const Point& point) const;

  const Kernel& kernel_;
  AttentionAxes roles_;
  std::vector<Axes> varying_;
  std::vector<bool> needs_scores_;
};

}  // namespace primfuse::gpu
