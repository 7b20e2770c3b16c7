#include <algorithm>

#include "schedules/cpu/cpu.h"

namespace primfuse::cpu {

void schedule(ComposedKernel& composed, const Kernel& kernel, const MapTiling& tiling,
              const Machine& machine) {
  const int task_work = machine.task_work();
  const Value& output = composed.output;
  Func func = output.func;
  const auto extent = [&](int axis) { return composed.sizes(kernel.axes[axis].extent); };
  Vars inner;
  std::vector<Loop> outer;
  Expr work = std::max(cost_per_element(kernel), cost_of_moving);

  // Unrolled axes inside the vector's axis interleave with it; those outside it run side by side.
  const TailStrategy tail = kernel.in_place.empty() ? TailStrategy::ShiftInwards : TailStrategy::GuardWithIf;
  if (tiling.axis) inner.emplace_back(vectorize(func, output.var(*tiling.axis), tiling.lanes, tail));
  for (const int axis : reversed(tiling.unrolled)) {
    func.unroll(output.var(axis));
    inner.emplace_back(output.var(axis));
    work = work_of({work, extent(axis)});
  }
  work = work_of({work, tiling.lanes});
  if (tiling.transposed) {
    const Var in_tile("in_tile");
    const Var tile("tile");
    const Var dense = output.var(*tiling.transposed);
    func.split(dense, dense, in_tile, transposed_run, TailStrategy::ShiftInwards)
        .split(dense, dense, tile, 1);
    inner = concatenated(inner, {in_tile, tile});
    work = work_of({work, transposed_run});
    for (const StepId id : transposed_loads(kernel, *tiling.axis, *tiling.transposed)) {
      if (composed.steps.contains(id))
        transpose_tile(composed.steps.at(id), *tiling.axis, tiling.lanes, *tiling.transposed, {func, tile});
    }
  }

  if (tiling.swept) {
    const Var swept = output.var(*tiling.swept);
    const Var together("together");
    func.split(swept, swept, together, tiling.swept_together, TailStrategy::ShiftInwards).unroll(together);
    inner = concatenated(inner, {together, swept});
    work = work_of({work, extent(*tiling.swept)});
  }

  Axes order = reversed(output.axes);
  std::ranges::stable_partition(order, [&](int axis) { return axis == tiling.axis; });
  for (const int axis : order) {
    if (std::ranges::count(tiling.unrolled, axis) != 0 || axis == tiling.swept) continue;
    const Var var = output.var(axis);
    const int step = axis == tiling.axis ? tiling.lanes : axis == tiling.transposed ? transposed_run : 1;
    const Expr count = ceil_div(extent(axis), step);
    if (outer.empty() && ir::can_prove(work_of({work, count}) < task_work)) {
      inner.emplace_back(var);
      work = work_of({work, count});
    } else if (outer.empty()) {
      // A plain loop over a run of this axis keeps the divisions of the fused loops out of the hot one.
      const Var within("run");
      const Expr length = composed.sizes.derive("run", items_per_task(count, work, task_work));
      func.split(var, var, within, length, TailStrategy::GuardWithIf);
      inner.emplace_back(within);
      outer.push_back({var, ceil_div(count, length)});
      work = work_of({work, length});
    } else {
      outer.push_back({var, count});
    }
  }
  move_inwards(func, inner);
  share_out(composed.sizes, func, outer, work, task_work);
}

}  // namespace primfuse::cpu
