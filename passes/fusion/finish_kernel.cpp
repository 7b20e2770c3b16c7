#include "passes/fusion/finish_kernel.h"

#include <algorithm>

#include "passes/fusion/dot_axes.h"
#include "passes/fusion/unroll_taps.h"

namespace primfuse {
namespace {

bool can_merge(Kernel& kernel, int outer, int inner) {
  // Merging across another axis would change the order of the updates.
  if (kernel.updates() && inner != outer + 1) return false;
  bool contiguous = kernel.axes[outer].reduced == kernel.axes[inner].reduced;
  if (counts_pieces(kernel, outer) || counts_pieces(kernel, inner)) return false;
  for_each_affine(kernel, [&](const Affine& affine) {
    contiguous = contiguous && affine.strides[outer] == affine.strides[inner] * kernel.axes[inner].extent;
  });
  return contiguous;
}

/// Appends a step unless an equal one is there, and gives its id.
using AddStep = std::function<StepId(Step)>;

/// Replaces each step by what `rewrite` adds for it. The step that it gets has its new operands.
void rewrite_steps(Kernel& kernel, const std::function<StepId(StepId, Step, const AddStep&)>& rewrite) {
  std::vector<Step> steps;
  const AddStep add = [&](Step step) {
    const auto id = static_cast<StepId>(std::ranges::find(steps, step) - steps.begin());
    if (id == std::ssize(steps)) steps.push_back(std::move(step));
    return id;
  };
  std::vector<StepId> renamed;
  for (Step step : kernel.steps) {
    for (StepId& operand : step.operands) operand = renamed[operand];
    renamed.push_back(rewrite(static_cast<StepId>(renamed.size()), std::move(step), add));
  }
  for (Store& store : kernel.stores) store.step = renamed[store.step];
  kernel.steps = std::move(steps);
}

/// A register tile needs columns and depth. With one row as well, it pays only if `b` is packed ahead.
void arrange_dot(const Graph& graph, BoundKernel& bound) {
  Kernel& kernel = bound.kernel;
  const DotAxes roles = dot_axes(kernel);
  const bool b_is_constant =
      graph[bound.buffers[kernel.steps[roles.b].as<step::Load>()->buffer]].is<Constant>();
  const bool deep = !kernel.reduced_axes().empty();
  if (deep && roles.column && (roles.row || b_is_constant)) {
    // Vectors run along the columns, so those should be contiguous in the result.
    if (roles.row > roles.column && !b_is_constant) std::ranges::reverse(kernel.steps[roles.dot].operands);
    return;
  }
  rewrite_steps(kernel, [&](StepId, Step step, const AddStep& add) {
    if (!step.is<step::Dot>()) return add(step);
    const StepId product = add({Elementwise{ScalarOp::multiply}, step.operands, step.dtype});
    return deep ? add({step::Reduce{ScalarOp::add}, {product}, step.dtype}) : product;
  });
}

}  // namespace

void merge_contiguous_axes(Kernel& kernel) {
  for (int outer = kernel.rank() - 2; outer >= 0; --outer) {
    for (int inner = outer + 1; inner < kernel.rank(); ++inner) {
      if (!can_merge(kernel, outer, inner)) continue;
      kernel.axes[inner].extent *= kernel.axes[outer].extent;
      erase_axis(kernel, outer);
      break;
    }
  }
}

void number_sizes(BoundKernel& bound) {
  Kernel& kernel = bound.kernel;
  const std::vector<Dim> flags = std::exchange(kernel.broadcast_flags, {});
  const std::vector<Dim> flag_values = std::exchange(bound.sizes, {});
  kernel.sizes.clear();
  std::vector<Dim> atoms;
  const auto size_for = [&](const Dim& atom) -> std::optional<Dim> {
    const auto known = std::ranges::find(atoms, atom);
    if (known != atoms.end()) return kernel.sizes[known - atoms.begin()];
    const Range range{std::max(atom.range().low, -max_extent), std::min(atom.range().high, max_extent)};
    kernel.sizes.push_back(Dim::symbol(fmt::format("s{}", atoms.size()), range));
    atoms.push_back(atom);
    const auto flag = std::ranges::find(flags, atom);
    if (flag != flags.end()) kernel.broadcast_flags.push_back(kernel.sizes.back());
    bound.sizes.push_back(flag != flags.end() ? flag_values[flag - flags.begin()] : atom);
    return kernel.sizes.back();
  };
  for_each_dim(kernel, [&](Dim& dim) { dim = substitute(dim, size_for); });
}

void finish_kernel(const Graph& graph, BoundKernel& bound) {
  merge_contiguous_axes(bound.kernel);
  if (bound.kernel.kind() == KernelKind::dot) arrange_dot(graph, bound);
  unroll_taps(bound.kernel);
}

}  // namespace primfuse
