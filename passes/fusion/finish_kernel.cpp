#include <algorithm>
#include <utility>

#include "passes/fusion/dot_axes.h"
#include "passes/fusion/fuse.h"

namespace primfuse {
namespace {

/// A longer axis has vectors of its own.
constexpr int64_t most_channels = 7;

/// Makes the steps that count along `outer` count along the merged axis.
void move_named_axis(Kernel& kernel, int outer, int inner) {
  for (Step& step : kernel.steps) {
    if (!named_axis(step) || *named_axis(step) != outer) continue;
    const Dim& factor = kernel.axes[inner].extent;
    if (auto* shift = std::get_if<step::Shift>(&step.action)) *shift = {inner, shift->start * factor, 1};
    if (auto* inside = std::get_if<step::Inside>(&step.action)) *inside = {inner, inside->extent * factor};
    if (auto* edge = std::get_if<step::Edge>(&step.action)) *edge = {inner, edge->extent * factor, true};
  }
}

bool can_merge(Kernel& kernel, int outer, int inner) {
  // Merging across another axis would change the order of the updates.
  if (kernel.updates() && inner != outer + 1) return false;
  bool contiguous = kernel.axes[outer].reduced == kernel.axes[inner].reduced &&
                    kernel.axes[outer].counts_blocks == kernel.axes[inner].counts_blocks;
  // A shift by a pixel is one by its channels, but no other step can count along a part of an axis.
  for (const Step& step : kernel.steps) {
    const int* axis = named_axis(step);
    const auto* shift = step.as<step::Shift>();
    const auto* edge = step.as<step::Edge>();
    const bool scales = step.is<step::Inside>() || (shift && shift->stride == 1) || (edge && edge->is_guard);
    if (axis && (*axis == inner ||
                 (*axis == outer &&
                  !(scales && kernel.axes[inner].extent.constant().value_or(max_extent) <= most_channels))))
      return false;
  }
  for_each_affine(kernel, [&](const Affine& affine) {
    contiguous = contiguous && affine.strides[outer] == affine.strides[inner] * kernel.axes[inner].extent;
  });
  return contiguous;
}

/// dot(a, b) -> reduce(add, a * b), or a * b where nothing is summed. Equal steps become one.
void dot_to_products(Kernel& kernel) {
  const auto add = [&](const Step& step) {
    const auto found = std::ranges::find(kernel.steps, step);
    return found != kernel.steps.end() ? static_cast<StepId>(found - kernel.steps.begin()) : kernel.add(step);
  };
  std::vector<StepId> renamed;
  for (Step& step : std::exchange(kernel.steps, {})) {
    for (StepId& operand : step.operands) operand = renamed[operand];
    const bool sums = step.is<step::Dot>() && !kernel.reduced_axes().empty();
    if (step.is<step::Dot>()) step.action = Elementwise{ScalarOp::multiply};
    renamed.push_back(sums ? add({step::Reduce{ScalarOp::add}, {add(step)}, step.dtype}) : add(step));
  }
  for (Store& store : kernel.stores) store.step = renamed[store.step];
}

/// In matmul(weights, x) the weights become `b`, if they are narrow. Only `b` is packed and widened in
/// panels.
void put_narrow_weights_second(BoundKernel& bound, const Layouts& layouts) {
  Kernel& kernel = bound.kernel;
  const DotAxes roles = dot_axes(kernel);
  std::vector<StepId>& operands = kernel.steps[roles.dot].operands;
  const int buffer = kernel.steps[main_load(kernel, roles.a)].as<step::Load>()->buffer;
  if (roles.row && !kernel.steps[operands[0]].is<step::Load>() && layouts.contains(bound.buffers[buffer]) &&
      !bound.has_packed_operand(layouts))
    std::ranges::reverse(operands);
}

void arrange_dot(BoundKernel& bound, const Layouts& layouts) {
  put_narrow_weights_second(bound, layouts);
  Kernel& kernel = bound.kernel;
  const bool b_is_packed = bound.has_packed_operand(layouts);
  const DotAxes roles = dot_axes(kernel);
  // A register tile needs columns and depth. It needs rows too, to repay the packing of `b` at run time.
  if (kernel.depth_axes().empty() || !roles.column || (!roles.row && !b_is_packed)) {
    dot_to_products(kernel);
  } else if (roles.row > roles.column && !b_is_packed) {
    // Vectors run along the columns, so those should be contiguous in the result.
    std::ranges::reverse(kernel.steps[roles.dot].operands);
  }
}

}  // namespace

void merge_contiguous_axes(Kernel& kernel) {
  for (int outer = kernel.rank() - 2; outer >= 0; --outer) {
    for (int inner = outer + 1; inner < kernel.rank(); ++inner) {
      if (!can_merge(kernel, outer, inner)) continue;
      move_named_axis(kernel, outer, inner);
      kernel.axes[inner].extent *= kernel.axes[outer].extent;
      erase_axis(kernel, outer);
      break;
    }
  }
}

void finish_kernel(BoundKernel& bound, const Layouts& layouts) {
  merge_contiguous_axes(bound.kernel);
  if (bound.kernel.kind() == KernelKind::dot) arrange_dot(bound, layouts);
  unroll_taps(bound.kernel);
  narrow_lanes(bound.kernel);
}

}  // namespace primfuse
