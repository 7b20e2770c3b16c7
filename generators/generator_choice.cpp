// Where a quicker generator gives a result that a kernel cannot tell from the plain one.

#include <algorithm>
#include <cmath>

#include "generators/compose.h"
#include "generators/primitives.h"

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

std::optional<Quantizing> quantizing_at(const Kernel& kernel, StepId cast) {
  const Step& codes = kernel.steps[cast];
  Quantizing found{codes.operands[0]};
  if (!is_integer(codes.dtype) || byte_size(codes.dtype) > 2 || kernel.steps[found.value].dtype != DType::f32)
    return std::nullopt;
  // Goes beneath `value op literal`, if the literal suits.
  const auto take = [&](ScalarOp op, double& number, const auto& suits) {
    const Step& step = kernel.steps[found.value];
    const auto* literal = applies(step, op) ? kernel.steps[step.operands[1]].as<step::Literal>() : nullptr;
    if (!literal || !suits(literal->value.as_real())) return;
    number = literal->value.as_real();
    found.value = step.operands[0];
  };
  take(ScalarOp::add, found.zero,
       [](double zero) { return zero == std::round(zero) && std::abs(zero) <= UINT16_MAX; });
  if (!applies(kernel.steps[found.value], ScalarOp::round)) return std::nullopt;
  found.value = kernel.steps[found.value].operands[0];
  take(ScalarOp::divide, found.scale, [](double scale) {
    return scale >= generators::least_quantizing_scale && scale <= 1 / generators::least_quantizing_scale;
  });
  return found;
}

std::string_view generator_for(const Kernel& kernel, StepId id) {
  const Step& step = kernel.steps[id];
  if (applies(step, ScalarOp::exp) && step.dtype == DType::f32) {
    if (is_below_its_maximum(kernel, kernel.steps[step.operands[0]])) return "exp_of_negative";
    if (is_only_added_to_one(kernel, id)) return "exp_beside_one";
  }
  return to_text(step.as<Elementwise>()->op);
}

}  // namespace primfuse
