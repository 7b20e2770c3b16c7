#include "schedules/gpu/dot/key_mask.h"

#include <algorithm>

namespace primfuse::gpu {
namespace {

bool is_op(const Step& step, ScalarOp op) { return step.action == Step::Action(Elementwise{op}); }

}  // namespace

KeyMask::KeyMask(const Kernel& kernel)
    : kernel_(kernel), roles_(attention_axes(kernel)), varying_(varying_axes(kernel)) {
  for (const Step& step : kernel.steps) {
    needs_scores_.push_back(step.is<step::Scores>() ||
                            std::ranges::any_of(step.operands, [&](StepId id) { return needs_scores_[id]; }));
  }
}

std::vector<StepId> KeyMask::passing_operands(StepId id) const {
  const Step& step = kernel_.steps[id];
  const std::vector<StepId>& x = step.operands;
  if (!is_real(step.dtype)) return {};
  // With the scores in two operands, a chain of such steps would take exponential time.
  if (std::ranges::count_if(x, [&](StepId operand) { return needs_scores_[operand]; }) != 1) return {};
  if (is_op(step, ScalarOp::where) && !needs_scores_[x[0]]) return {x[1], x[2]};
  if (is_op(step, ScalarOp::add)) return x;
  return step.is<Cast>() ? x : std::vector<StepId>{};
}

bool KeyMask::depends_on_the_query(StepId id) const {
  const auto varies_by_query = [&](StepId step) {
    return std::ranges::find_first_of(varying_[step], roles_.rows) != varying_[step].end();
  };
  if (!needs_scores_[id]) return varies_by_query(id);
  const std::vector<StepId> passing = passing_operands(id);
  if (!passing.empty() && is_op(kernel_.steps[id], ScalarOp::where) &&
      varies_by_query(kernel_.steps[id].operands[0]))
    return true;
  return std::ranges::any_of(passing, [&](StepId operand) { return depends_on_the_query(operand); });
}

Expr KeyMask::hides(StepId id, Values& values, const Point& point) const {
  const Step& step = kernel_.steps[id];
  if (!needs_scores_[id] && is_real(step.dtype))
    return values.at(id, point) == generators::literal(Scalar::lowest(step.dtype));
  Exprs each;
  for (const StepId operand : passing_operands(id)) each.push_back(hides(operand, values, point));
  if (each.size() < 2) return each.empty() ? ir::const_false() : each[0];
  return is_op(step, ScalarOp::where) ? select(values.at(step.operands[0], point), each[0], each[1])
                                      : each[0] || each[1];
}

}  // namespace primfuse::gpu
