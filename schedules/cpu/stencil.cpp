#include "schedules/cpu/cpu.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse::cpu {
namespace {

/// A run computes its halo before its first line. It is so many times as long, which keeps that share small.
constexpr int lines_per_warm_up = 8;
constexpr int runs_for_each_thread = 4;

/// From the inside out: the vectors of a line, the lines of a tile, a run along the slid axis, and the tasks.
/// Each step of the run computes only the new lines of each buffer, in the place of its oldest.
class StencilSchedule {
 public:
  StencilSchedule(ComposedKernel& composed, const Kernel& kernel, const StencilTiling& tiling,
                  const Machine& machine)
      : composed_(composed),
        kernel_(kernel),
        tiling_(tiling),
        machine_(machine),
        output_(composed.output),
        func_(output_.func) {}

  void apply() {
    split_line();
    for (const int axis : reversed(tiling_.tiled))
      split_off(axis, Var("line" + std::to_string(axis)),
                composed_.sizes.derive("lines", min(extent(axis), tiling_.lines)));
    for (const int axis : reversed(output_.axes)) {
      const bool is_placed =
          axis == tiling_.result.axis || axis == tiling_.slid ||
          std::ranges::count(concatenated(tiling_.tiled, tiling_.result.unrolled), axis) != 0;
      if (!is_placed) outer_.push_back({output_.var(axis), extent(axis)});
    }
    if (tiling_.slid) split_off(*tiling_.slid, run_, run_length());
    for (const Loop& loop : outer_) inner_.emplace_back(loop.var);
    move_inwards(func_, inner_);
    const Tasks tasks = share_out(composed_.sizes, func_, outer_, work_, machine_.task_work());
    split_borders(func_, in_line_);
    Func previous;
    for (const BufferedStep& step : tiling_.buffered) {
      buffer(step, tasks);
      const Value& value = composed_.steps.at(step.id);
      if (step.joins_previous && value.has(*tiling_.result.axis))
        Func(value.func).compute_with(previous, value.var(*tiling_.result.axis));
      previous = value.func;
    }
  }

 private:
  Expr extent(int axis) const { return composed_.sizes(kernel_.axes[axis].extent); }

  void split_line() {
    const MapTiling& result = tiling_.result;
    const Var column = output_.var(*result.axis);
    inner_ = {vectorize(func_, column, result.lanes, TailStrategy::ShiftInwards)};
    for (const int axis : reversed(result.unrolled)) {
      func_.unroll(output_.var(axis));
      inner_.emplace_back(output_.var(axis));
    }
    const Expr vectors = ceil_div(extent(*result.axis), result.lanes);
    const Expr share =
        composed_.sizes.derive("vectors", ceil_div(vectors, ceil_div(vectors, tiling_.vectors)));
    func_.split(column, column, in_line_, share, TailStrategy::GuardWithIf);
    inner_.emplace_back(in_line_);
    outer_.push_back({column, ceil_div(vectors, share)});
    work_ = work_of({cost_per_element(kernel_), result.lanes, share,
                     composed_.sizes(kernel_.extent_of(result.unrolled))});
  }

  /// The length may not exceed the axis.
  void split_off(int axis, const Var& within, const Expr& length) {
    func_.split(output_.var(axis), output_.var(axis), within, length, TailStrategy::ShiftInwards);
    inner_.emplace_back(within);
    outer_.push_back({output_.var(axis), ceil_div(extent(axis), length)});
    work_ = work_of({work_, length});
  }

  /// There are as few runs as give each thread several items, and as many for each thread.
  Expr run_length() const {
    const Expr lines = extent(*tiling_.slid);
    std::vector<Expr> others;
    for (const Loop& loop : outer_) others.push_back(loop.extent);
    const Expr threads = composed_.sizes.derive(
        "threads", call_extern(Halide::Int(32), "pf_v2_threads", {pointer_named(worker_name)}));
    const Expr least = max(lines_per_warm_up * tiling_.warm_up, ceil_div(machine_.task_work(), work_));
    const Expr runs = clamp(lines / least, 1, ceil_div(runs_for_each_thread * threads, work_of(others)));
    return composed_.sizes.derive("run",
                                  ceil_div(lines, select(runs > threads, runs / threads * threads, runs)));
  }

  /// The vectors that touch a border or shift inwards get loops of their own.
  void split_borders(Func func, const Var& vectors) const {
    if (tiling_.lanes > 1) func.partition(vectors, Halide::Partition::Auto);
  }

  void buffer(const BufferedStep& step, const Tasks& tasks) const {
    const Value& value = composed_.steps.at(step.id);
    Func func = value.func;
    func.store_at(func_, tasks.item)
        .compute_at(func_, tiling_.slid ? run_ : tasks.item)
        .store_in(Halide::MemoryType::Heap);
    if (tiling_.slid && value.has(*tiling_.slid))
      func.fold_storage(value.var(*tiling_.slid), kept_lines(step.reaches[*tiling_.slid]));
    if (!value.has(*tiling_.result.axis)) return;
    const Var column = value.var(*tiling_.result.axis);
    store_inwards(func, {column});
    func.align_storage(column, buffer_alignment);
    move_inwards(func, {vectorize(func, column, tiling_.lanes, TailStrategy::ShiftInwards), column});
    func.never_partition_all();
    split_borders(func, column);
  }

  ComposedKernel& composed_;
  const Kernel& kernel_;
  const StencilTiling& tiling_;
  const Machine& machine_;
  const Value& output_;
  Func func_;
  Var in_line_{"in_line"}, run_{run_loop};
  Vars inner_;
  std::vector<Loop> outer_;
  Expr work_;  ///< Of the loops in `inner_`.
};

}  // namespace

void schedule(ComposedKernel& composed, const Kernel& kernel, const StencilTiling& tiling,
              const Machine& machine) {
  if (tiling.result.axis) StencilSchedule(composed, kernel, tiling, machine).apply();
}

}  // namespace primfuse::cpu
