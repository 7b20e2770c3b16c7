#include "schedules/cpu/cpu.h"

namespace primfuse::cpu {

// From the inside out: the contiguous kept axis, the reduced axes in their order, and the other kept axes,
// of which the outermost is shared between threads.
void schedule(ComposedKernel& composed, const Kernel& kernel, const UpdateTiling& tiling,
              const Machine& machine) {
  const Value& output = composed.output;
  Stage update = composed.output.func.update();
  Axes outer = kernel.kept_axes();
  if (tiling.axis) {
    const Var var = output.var(*tiling.axis);
    move_inwards(update, {vectorize(update, var, tiling.lanes, TailStrategy::GuardWithIf), var});
    std::erase(outer, *tiling.axis);
  }
  if (outer.empty()) return;

  std::vector<Expr> factors = {cost_per_element(kernel)};
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (axis != outer[0]) factors.push_back(composed.sizes(kernel.axes[axis].extent));
  }
  const Expr items = composed.sizes(kernel.axes[outer[0]].extent);
  const Tasks tasks;
  const Expr share =
      composed.sizes.derive("items", items_per_task(items, work_of(factors), machine.task_work()));
  update.split(output.var(outer[0]), tasks.task, tasks.item, share, TailStrategy::GuardWithIf);
  if (!ir::can_prove(items <= share)) update.parallel(tasks.task);
}

}  // namespace primfuse::cpu
