#include "schedules/cpu/cpu.h"

namespace primfuse::cpu {

// A thread computes a row's keys into its scratch, has the runtime sort them, and picks the results.
void schedule(ComposedKernel& composed, const Kernel& kernel, const SortTiling& tiling,
              const Machine& machine) {
  const Value& output = composed.output;
  const SortAxes roles = sort_axes(kernel);
  const auto extent = [&](int axis) { return composed.sizes(kernel.axes[axis].extent); };
  Vars loops;
  std::vector<Loop> rows;
  for (const int axis : reversed(output.axes)) {
    loops.insert(axis == roles.rank ? loops.begin() : loops.end(), output.var(axis));
    if (axis != roles.rank) rows.push_back({output.var(axis), extent(axis)});
  }
  move_inwards(output.func, loops);
  constexpr int cost_of_sorting = 16;
  const Expr work = work_of({cost_per_element(kernel) + cost_of_sorting, extent(roles.along)});
  const Tasks tasks = share_out(composed.sizes, output.func, rows, work, machine.task_work());

  auto [keys, positions] = *composed.sorting;
  for (Func func : {keys, positions})
    func.compute_at(output.func, tasks.item).store_in(Halide::MemoryType::Heap);
  positions.bound(positions.args()[0], 0, composed.sizes(roles.count));
  keys.bound(keys.args()[0], 0, extent(roles.along)).never_partition_all();
  vectorize(keys, keys.args()[0], tiling.lanes, TailStrategy::ShiftInwards);
}

}  // namespace primfuse::cpu
