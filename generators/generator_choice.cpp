// Where a quicker form of exp gives a result that a kernel cannot tell from the plain one.

#include <algorithm>

#include "generators/compose.h"

namespace primfuse {
namespace {

bool applies(const Step& step, ScalarOp op) { return step.action == Step::Action(Elementwise{op}); }

/// x - max(x)
bool is_below_its_maximum(const Kernel& kernel, const Step& step) {
  if (!applies(step, ScalarOp::subtract)) return false;
  const Step& largest = kernel.steps[step.operands[1]];
  return largest.action == Step::Action(step::Reduce{ScalarOp::maximum}) &&
         largest.operands[0] == step.operands[0];
}

bool is_only_added_to_one(const Kernel& kernel, StepId id) {
  const auto is_one = [&](StepId other) {
    return kernel.steps[other].action == Step::Action(step::Literal{Scalar::real(1, DType::f32)});
  };
  return std::ranges::count(kernel.stores, id, &Store::step) == 0 &&
         std::ranges::all_of(kernel.steps, [&](const Step& user) {
           return std::ranges::count(user.operands, id) == 0 ||
                  (applies(user, ScalarOp::add) && std::ranges::any_of(user.operands, is_one));
         });
}

}  // namespace

std::string_view generator_for(const Kernel& kernel, StepId id) {
  const Step& step = kernel.steps[id];
  if (applies(step, ScalarOp::exp) && step.dtype == DType::f32) {
    if (is_below_its_maximum(kernel, kernel.steps[step.operands[0]])) return "exp_of_negative";
    if (is_only_added_to_one(kernel, id)) return "exp_beside_one";
  }
  return to_text(step.as<Elementwise>()->op);
}

}  // namespace primfuse
