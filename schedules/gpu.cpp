// Our GPU schedules: a thread for each element of a map or a dot, and a block of threads for each row.

#include "schedules/row_passes.h"
#include "schedules/schedule.h"

namespace primfuse {
namespace {

using Halide::Func;
using Halide::LoopLevel;
using Halide::TailStrategy;
using Halide::Var;

constexpr int block_threads = 256;
/// Terms that one f32 accumulator takes.
constexpr int terms_per_thread = 512;

/// Fuses the loops over some axes of the output, which are next to each other.
Var fuse(const Value& output, const Axes& axes) {
  if (axes.empty()) return Var::outermost();
  Var all = output.var(axes.back());
  for (auto axis = axes.rbegin() + 1; axis != axes.rend(); ++axis) {
    const Var fused;
    Func(output.func).fuse(all, output.var(*axis), fused);
    all = fused;
  }
  return all;
}

/// Neighbouring threads take neighbouring elements, so their accesses coalesce.
void schedule_elements(ComposedKernel& composed) {
  const Var block("block");
  const Var thread("thread");
  Func output = composed.output.func;
  output
      .split(fuse(composed.output, composed.output.axes), block, thread, block_threads,
             TailStrategy::GuardWithIf)
      .gpu_blocks(block)
      .gpu_threads(thread);
  for (auto& [id, stages] : composed.reductions) {
    if (stages.total.defined()) stages.total.compute_at(output, thread);
    stages.partial.compute_at(stages.total.defined() ? LoopLevel(stages.total, stages.blocks[0])
                                                     : LoopLevel(output, thread));
  }
}

/// A thread for each coordinate of the kept axes runs through the reduced ones.
void schedule_updates(ComposedKernel& composed, const Kernel& kernel) {
  Halide::Stage update = composed.output.func.update();
  Var all = Var::outermost();
  for (const int axis : reversed(kernel.kept_axes())) {
    const Var next = composed.output.var(axis);
    const Var fused = all.same_as(Var::outermost()) ? next : Var();
    if (!fused.same_as(next)) update.fuse(all, next, fused);
    all = fused;
  }
  if (kernel.kept_axes().empty()) {
    update.gpu_single_thread();
  } else {
    update.gpu_tile(all, Var("block"), Var("thread"), block_threads, TailStrategy::GuardWithIf);
  }
}

/// Each thread is a lane of the reductions, and the tree over the lanes runs in shared memory.
void schedule_rows(ComposedKernel& composed, const Kernel& kernel) {
  const Value& output = composed.output;
  Func func = output.func;
  Axes within = output.axes;
  std::erase_if(within, [&](int axis) { return !kernel.axes[axis].reduced; });
  std::vector<Halide::VarOrRVar> order;
  const Axes outermost_first = concatenated(kernel.kept_axes(), within);
  for (const int axis : reversed(outermost_first)) order.emplace_back(output.var(axis));
  if (order.size() > 1) func.reorder(order);

  const Var block("block");
  const Var thread("thread");
  if (!within.empty()) {
    const Var turn("turn");
    func.split(fuse(output, within), turn, thread, block_threads, TailStrategy::GuardWithIf)
        .reorder(turn, thread)
        .gpu_threads(thread);
  }
  func.split(fuse(output, kernel.kept_axes()), block, Var("row"), 1).gpu_blocks(block);

  for (const StepId id : row_statistics(kernel)) composed.steps.at(id).func.compute_at(func, block);
  for (auto& [id, stages] : composed.reductions) {
    stages.total.compute_at(func, block).gpu_threads(stages.lane);
    for (int i = 0; i < stages.total.num_update_definitions(); ++i) {
      const Halide::RDom& domain = i == 0 && stages.blocks.defined() ? stages.blocks : stages.tail;
      std::vector<Halide::VarOrRVar> loops;
      for (int d = 0; d < domain.dimensions(); ++d) loops.emplace_back(domain[d]);
      loops.emplace_back(stages.lane);
      stages.total.update(i).reorder(loops).gpu_threads(stages.lane);
    }
    stages.partial.compute_at(stages.blocks.defined() ? LoopLevel(stages.total, stages.blocks[0])
                                                      : LoopLevel(stages.total, stages.lane));
    for (Func& level : stages.tree) level.compute_at(func, block).gpu_threads(stages.lane);
  }
}

}  // namespace

ComposedKernel schedule_for_gpu(const Kernel& kernel, const Halide::Target& target) {
  const bool rows = kernel.kind() == KernelKind::row;
  const int lanes = rows ? block_threads : 1;
  ComposedKernel composed =
      compose(kernel, {{.lanes = lanes, .block = lanes * terms_per_thread, .shift_tail = false}}, target);
  if (kernel.updates()) {
    schedule_updates(composed, kernel);
  } else {
    rows ? schedule_rows(composed, kernel) : schedule_elements(composed);
  }
  return composed;
}

}  // namespace primfuse
