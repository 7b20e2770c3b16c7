#include "schedules/kernel_traits.h"

#include <cmath>

#include "passes/fusion/dot_axes.h"

namespace primfuse {
namespace {

/// Any other exponent gives products or a square root.
bool is_general_power(const Step& step) {
  const auto* power = step.as<step::Power>();
  return power ? std::fmod(power->exponent.as_real(), 0.5) != 0
               : step.action == Step::Action(Elementwise{ScalarOp::elementwise_pow});
}

}  // namespace

std::vector<Dim> extents_of(const Kernel& kernel) {
  std::vector<Dim> extents;
  for (const LoopAxis& axis : kernel.axes) extents.push_back(axis.extent);
  return extents;
}

Dim elements_of(const Kernel& kernel) {
  return kernel.extent_of(concatenated(kernel.kept_axes(), kernel.reduced_axes()));
}

bool is_dense(const Kernel& kernel, const Affine& address) {
  Axes left = axes_of(address);
  for (Dim stride = 1; !left.empty();) {
    const auto next = std::ranges::find(left, stride, [&](int axis) { return address.strides[axis]; });
    if (next == left.end()) return false;
    stride *= kernel.axes[*next].extent;
    left.erase(next);
  }
  return true;
}

std::vector<StepId> transposed_loads(const Kernel& kernel, int wanted, int dense) {
  std::vector<StepId> loads;
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    const auto* load = kernel.steps[id].as<step::Load>();
    if (!load || byte_size(kernel.steps[id].dtype) != 4 || load->address.strides[dense] != 1) continue;
    // Halide shuffles shorter strides by itself.
    const auto stride = load->address.strides[wanted].constant();
    if (!stride || std::abs(*stride) > 4) loads.push_back(id);
  }
  return loads;
}

int cost_per_element(const Kernel& kernel) {
  int cost = static_cast<int>(kernel.stores.size());
  for (const Step& step : kernel.steps)
    cost += is_costly(step)                                                                ? 8
            : step.is<step::Literal>() || step.is<step::Edge>() || step.is<step::Inside>() ? 0
                                                                                           : 1;
  return cost;
}

bool has_polynomials(const Kernel& kernel) {
  return std::ranges::any_of(kernel.steps, [](const Step& step) {
    if (!is_real(step.dtype) || !is_costly(step)) return false;
    // A division is one instruction, and a remainder is a call for each lane.
    const auto* scalar = step.as<Elementwise>();
    return scalar ? scalar->op != ScalarOp::divide && scalar->op != ScalarOp::truncated_mod
                  : is_general_power(step);
  });
}

bool has_general_power(const Kernel& kernel) { return std::ranges::any_of(kernel.steps, is_general_power); }

bool sums_only_bytes(const Kernel& kernel) {
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    if (is_reduction(kernel.steps[id]) && !summed_bytes(kernel, id)) return false;
  }
  return kernel.kind() == KernelKind::row;
}

const Variant& code_for(const Kernel& kernel, const Variant& variant) {
  const bool converts_f16 = std::ranges::any_of(kernel.steps, [&](const Step& step) {
    return step.is<Cast>() &&
           (step.dtype == DType::f16 || kernel.steps[step.operands[0]].dtype == DType::f16);
  });
  const bool is_integer_dot = kernel.kind() == KernelKind::dot && sums_narrow_integers(kernel);
  const bool differs = variant.extends.empty() || (variant.has_arm_fp16() && converts_f16) ||
                       (variant.has_sdot() && sums_only_bytes(kernel)) ||
                       (variant.dots_bytes() && is_integer_dot);
  return variant_named(differs ? variant.name : variant.extends);
}

}  // namespace primfuse
