#include "measure/costs.h"

#include <algorithm>

namespace primfuse {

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
  const std::vector<Axes> varying = varying_axes(kernel);

  LaunchCost cost;
  std::vector<double> accesses(kernel.buffers.size());
  for (size_t id = 0; id < kernel.steps.size(); ++id) {
    const Step& step = kernel.steps[id];
    if (const auto* load = step.as<step::Load>()) accesses[load->buffer] += points(varying[id]);
    if (const auto* gather = step.as<step::Gather>()) accesses[gather->buffer] += points(varying[id]);
    if (!is_real(step.dtype)) continue;
    if (const auto* scalar = step.as<Elementwise>())
      cost.flops += points(varying[id]) * (scalar->op == ScalarOp::multiply_add ? 2 : 1);
    if (step.is<step::Power>()) cost.flops += points(varying[id]);
    if (step.is<step::Reduce>() || step.is<step::Scan>()) cost.flops += all;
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
    cost.bytes += std::min(accesses[i], elements) * byte_size(kernel.buffers[i]);
  }
  return cost;
}

}  // namespace primfuse
