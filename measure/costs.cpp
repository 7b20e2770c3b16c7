#include "measure/costs.h"

#include <algorithm>

#include "passes/fusion/dot_axes.h"

namespace primfuse {

void LaunchCost::add(const LaunchCost& other, double times) {
  bytes += other.bytes * times;
  flops += other.flops * times;
  integer_ops += other.integer_ops * times;
  written_bytes += other.written_bytes * times;
  lasting_bytes += other.lasting_bytes * times;
}

LaunchCost cost_of(const Plan& plan, const Launch& launch, const DimValues& dims) {
  const Kernel& kernel = plan.kernels[launch.kernel];
  DimValues sizes;
  for (size_t i = 0; i < kernel.sizes.size(); ++i)
    sizes[kernel.sizes[i].atom()->name] = evaluate(launch.sizes[i], dims);
  // A chain's kernel does the work of this many longest strips.
  double strips = 1;
  if (launch.chain) {
    const Strips& cut = plan.chains[*launch.chain].strips;
    strips = static_cast<double>(evaluate(element_count(cut.extents), dims)) /
             static_cast<double>(std::max<int64_t>(evaluate(cut.longest, dims), 1));
  }
  const auto points = [&](const Axes& axes) {
    double product = strips;
    for (const int axis : axes)
      product *= static_cast<double>(std::max<int64_t>(evaluate(kernel.axes[axis].extent, sizes), 0));
    return product;
  };
  const double all = points(concatenated(kernel.kept_axes(), kernel.reduced_axes()));
  // After a dot, a reduction has one term for each block.
  const double reduced_terms =
      kernel.kind() == KernelKind::dot ? points(concatenated(kernel.kept_axes(), kernel.block_axes())) : all;
  const std::vector<Axes> varying = varying_axes(kernel);

  LaunchCost cost;
  std::vector<double> accesses(kernel.buffers.size());
  for (size_t id = 0; id < kernel.steps.size(); ++id) {
    const Step& step = kernel.steps[id];
    if (const auto* load = step.as<step::Load>()) {
      const bool in_words = load->panels && load->panels->words;
      accesses[load->buffer] += points(varying[id]) / (in_words ? load->panels->words->per_word() : 1);
    }
    if (const auto* gather = step.as<step::Gather>()) accesses[gather->buffer] += points(varying[id]);
    if (step.is<step::Dot>() && sums_narrow_integers(kernel)) cost.integer_ops += 2 * all;
    if (!is_real(step.dtype)) continue;
    if (const auto* scalar = step.as<Elementwise>())
      cost.flops += points(varying[id]) * (scalar->op == ScalarOp::multiply_add ? 2 : 1);
    if (step.is<step::Power>()) cost.flops += points(varying[id]);
    if (step.is<step::Reduce>() || step.is<step::Scan>()) cost.flops += reduced_terms;
    if (step.is<step::Dot>()) cost.flops += 2 * all;
    if (step.is<step::Scores>())
      cost.flops += 2 * points(concatenated(varying[id], {kernel.reduced_axes().back()}));
    if (step.is<step::Attend>())
      cost.flops += 2 * points(concatenated(varying[id], {kernel.reduced_axes().front()}));
  }
  for (const Store& store : kernel.stores)
    accesses[store.buffer] += kernel.updates() ? all : points(axes_of(store.address));
  // Windows read an element several times, and a gather may skip most.
  for (size_t i = 0; i < accesses.size(); ++i) {
    const auto elements = static_cast<double>(evaluate(plan.buffers[launch.buffers[i]].elements, dims));
    const double bytes = std::min(accesses[i], elements) * byte_size(kernel.buffers[i]);
    cost.bytes += bytes;
    const Buffer::Home home = plan.buffers[launch.buffers[i]].home;
    if (home == Buffer::Home::constant || home == Buffer::Home::carry) cost.lasting_bytes += bytes;
    if (std::ranges::count(kernel.stores, static_cast<int>(i), &Store::buffer) != 0)
      cost.written_bytes += bytes;
  }
  return cost;
}

}  // namespace primfuse
