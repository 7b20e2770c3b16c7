#include "generators/primitives.h"
#include "schedules/cpu/cpu.h"

namespace primfuse::cpu {

// From the inside out: a tile of the contiguous kept axis, the scan's axis in its order, and the tasks.
void schedule(ComposedKernel& composed, const Kernel& kernel, const ScanTiling& tiling,
              const Machine& machine) {
  const Value& output = composed.output;
  Func func = output.func;
  const int along = kernel.reduced_axes()[0];
  const auto extent = [&](int axis) { return composed.sizes(kernel.axes[axis].extent); };
  const Var vectors = output.var(tiling.across.value_or(along));
  Vars inner = {vectorize(func, vectors, tiling.lanes, TailStrategy::GuardWithIf)};
  std::vector<Loop> outer;
  Expr work = work_of({cost_per_element(kernel), extent(along)});
  if (tiling.across) {
    const Var in_tile("in_tile");
    constexpr int least_tiles = 4, least_vectors = 8;
    const Expr count = ceil_div(extent(*tiling.across), tiling.lanes);
    const Expr share =
        composed.sizes.derive("vectors", clamp(ceil_div(count, least_tiles), min(count, least_vectors),
                                               generators::running_slots / tiling.lanes));
    func.split(vectors, vectors, in_tile, share, TailStrategy::GuardWithIf);
    inner.emplace_back(in_tile);
    outer.push_back({vectors, ceil_div(count, share)});
    work = work_of({work, share, tiling.lanes});
  }
  inner.emplace_back(output.var(along));
  for (const int axis : reversed(kernel.kept_axes())) {
    if (axis != tiling.across) outer.push_back({output.var(axis), extent(axis)});
  }
  for (const Loop& loop : outer) inner.emplace_back(loop.var);
  move_inwards(func, inner);
  share_out(composed.sizes, func, outer, work, machine.task_work());
}

// From the inside out: the contiguous kept axis, the reduced axes in their order, and the other kept axes,
// of which the outermost is shared between threads.
void schedule(ComposedKernel& composed, const Kernel& kernel, const ScatterTiling& tiling,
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
