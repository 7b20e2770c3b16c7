#include <set>

#include "schedules/cpu/cpu.h"

namespace primfuse::cpu {
namespace {

/// More vectors than this go through memory in a loop.
constexpr int vectors_in_registers = 4;

/// The buffers that the last cached step reads in dense vectors, anew for each coordinate of `outer`.
std::set<int> streamed_buffers(const Kernel& kernel, const RowTiling& tiling, int outer) {
  std::set<int> buffers;
  for (std::set<StepId> pending = {tiling.cached.back()}; !pending.empty();) {
    const StepId id = pending.extract(std::prev(pending.end())).value();
    const Step& step = kernel.steps[id];
    const bool staged = std::ranges::count(tiling.statistics, id) + std::ranges::count(tiling.cached, id) > 0;
    if (staged && id != tiling.cached.back()) continue;
    pending.insert(step.operands.begin(), step.operands.end());
    const auto* load = step.as<step::Load>();
    if (load && load->address.strides[tiling.across.value_or(tiling.first_reduced)] == 1 &&
        load->address.strides[outer] != 0) {
      buffers.insert(load->buffer);
    }
  }
  return buffers;
}

class RowSchedule {
 public:
  RowSchedule(ComposedKernel& composed, const Kernel& kernel, const RowTiling& tiling, const Machine& machine)
      : composed_(composed), kernel_(kernel), tiling_(tiling), machine_(machine), layout_(tiling.layout) {}

  /// A thread takes a row, or a tile of rows, through all its passes while it is in cache.
  void by_rows() {
    const Value& output = composed_.output;
    const Expr work =
        work_of({std::max(cost_per_element(kernel_), cost_of_moving), tiling_.tile,
                 size(kernel_.extent_of(concatenated(kernel_.reduced_axes(), tiling_.unrolled)))});
    const Tasks tasks = share_rows(output, tiling_.tile, within_row_loops(output), {}, work);
    const LoopLevel row(output.func, tasks.item);

    for (const StepId id : tiling_.cached) {
      if (!composed_.steps.contains(id)) continue;
      const Value& value = composed_.steps.at(id);
      Func func = value.func;
      func.compute_at(row).hoist_storage(LoopLevel(output.func, tasks.task));
      for (const int axis : value.axes) {
        if (kernel_.axes[axis].reduced) func.bound(value.var(axis), 0, extent(axis));
      }
      store_across(func, value);
      if (value.has(tiling_.first_reduced) && !tiling_.across)
        store_inwards(func, {value.var(tiling_.first_reduced)});
      move_inwards(func, concatenated(vectorize_across(func, value, tiling_.tile), within_row_loops(value)));
      func.never_partition_all();
      if (tiling_.prefetches && id == tiling_.cached.back()) prefetch_next_row(value);
    }
    for (const StepId id : tiling_.statistics) {
      const Value& value = composed_.steps.at(id);
      place(value.func, value, row, tiling_.tile);
      if (!composed_.reductions.contains(id)) continue;
      const ReductionStages& stages = composed_.reductions.at(id);
      schedule_partial(stages, value,
                       stages.blocks.defined() ? LoopLevel(stages.total, stages.blocks[0]) : row);
      schedule_total(stages, value, row, tiling_.tile);
    }
  }

  /// Each pass is over all rows, and threads share out its blocks.
  void by_blocks() {
    schedule(composed_, kernel_, *tiling_.split_rows, machine_);
    for (const StepId id : tiling_.statistics) {
      const Value& value = composed_.steps.at(id);
      Func(value.func).compute_root();
      store_across(value.func, value);
      if (!composed_.reductions.contains(id)) {
        share_rows(value, tiling_.lanes, {}, {}, work_of({cost_per_element(kernel_), tiling_.lanes}));
        continue;
      }
      const ReductionStages& stages = composed_.reductions.at(id);
      std::vector<Loop> blocks = {
          {stages.block_vars[0], ceil_div(extent(tiling_.first_reduced), layout_.block)}};
      const Axes reduced = kernel_.reduced_axes();
      for (const int axis : reversed(reduced)) {
        if (axis != tiling_.first_reduced && blocks.size() < stages.block_vars.size())
          blocks.push_back({stages.block_vars[blocks.size()], extent(axis)});
      }

      const Value partials{Func(stages.partial).in().compute_root(), value.axes};
      store_across(partials.func, value);
      const Expr block_work = work_of({cost_per_element(kernel_), tiling_.tile, layout_.block});
      const Tasks block_tasks = share_rows(
          partials, tiling_.tile, vectorize_lanes(partials.func, stages, layout_.lanes), blocks, block_work);
      schedule_partial(stages, value, LoopLevel(partials.func, block_tasks.item));

      const Tasks row_tasks =
          share_rows(value, tiling_.lanes, {}, {}, work_of({4 * tiling_.lanes, blocks[0].extent}));
      schedule_total(stages, value, LoopLevel(value.func, row_tasks.item), tiling_.lanes);
    }
  }

 private:
  Expr size(const Dim& dim) const { return composed_.sizes(dim); }
  Expr extent(int axis) const { return size(kernel_.axes[axis].extent); }

  /// While a stage does costly math on a row that is in cache, memory would otherwise be idle.
  void prefetch_next_row(const Value& value) const {
    Axes outer = kernel_.kept_axes();
    if (tiling_.across) std::erase(outer, *tiling_.across);
    if (outer.empty() || !value.has(outer.back()) || !value.has(tiling_.first_reduced)) return;
    for (const int buffer : streamed_buffers(kernel_, tiling_, outer.back())) {
      Func(value.func)
          .prefetch(composed_.inputs.at(buffer), value.var(tiling_.first_reduced), value.var(outer.back()), 1,
                    Halide::PrefetchBoundStrategy::NonFaulting);
    }
  }

  /// A reduction's stages have their result's Vars, after some of their own.
  static Var var_of(const Value& value, int axis) {
    const std::vector<Var> vars = value.func.args();
    return vars[vars.size() - value.axes.size() + value.dimension(axis)];
  }

  bool runs_across(const Value& value) const { return tiling_.across && value.has(*tiling_.across); }

  void store_across(const Func& func, const Value& value) const {
    if (runs_across(value)) store_inwards(func, {var_of(value, *tiling_.across)});
  }

  /// For a stage over `rows` rows. Returns the new loops, innermost first.
  Vars vectorize_across(Stage stage, const Value& value, int rows) const {
    return runs_across(value) ? vectorize_all(stage, var_of(value, *tiling_.across), tiling_.lanes, rows)
                              : Vars{};
  }

  Vars unroll_short_axes(Stage stage, const Value& value) const {
    Vars loops;
    for (const int axis : tiling_.unrolled) {
      if (!value.has(axis)) continue;
      stage.unroll(var_of(value, axis));
      loops.emplace_back(var_of(value, axis));
    }
    return loops;
  }

  Vars vectorize_lanes(Stage stage, const ReductionStages& stages, int lanes) const {
    return layout_.lanes > 1 ? vectorize_all(stage, stages.lane, lanes, lanes) : Vars{};
  }

  static Vars vectorize_all(Stage stage, const Var& var, int lanes, int count) {
    const Var lane = vectorize(stage, var, lanes);
    if (count <= lanes * vectors_in_registers) stage.unroll(var);
    return {lane, var};
  }

  /// The loops of a pure stage over the elements of a row, innermost first.
  Vars within_row_loops(const Value& value) const {
    Vars loops;
    if (value.has(tiling_.first_reduced)) {
      const Var var = value.var(tiling_.first_reduced);
      if (layout_.lanes > 1)
        loops.emplace_back(
            vectorize(value.func, var, layout_.lanes * tiling_.interleave, TailStrategy::ShiftInwards));
      loops.emplace_back(var);
    }
    for (const int axis : reversed(value.axes)) {
      if (kernel_.axes[axis].reduced && axis != tiling_.first_reduced) loops.emplace_back(value.var(axis));
    }
    return loops;
  }

  /// Makes each item of a pure stage a tile of rows, at one coordinate of `blocks`, with `inner` within it.
  Tasks share_rows(const Value& value, int tile, Vars inner, const std::vector<Loop>& blocks,
                   const Expr& work) const {
    Func func = value.func;
    std::vector<Loop> outer;
    if (runs_across(value)) {
      const Var var = var_of(value, *tiling_.across);
      const Var in_tile("in_tile");
      func.split(var, var, in_tile, tile, TailStrategy::ShiftInwards);
      inner = concatenated(vectorize_all(func, in_tile, tiling_.lanes, tile), inner);
      outer.push_back({var, ceil_div(extent(*tiling_.across), tile)});
    }
    outer = concatenated(outer, blocks);
    inner = concatenated(inner, unroll_short_axes(func, value));
    for (const int axis : reversed(value.axes)) {
      if (!kernel_.axes[axis].reduced && axis != tiling_.across &&
          std::ranges::count(tiling_.unrolled, axis) == 0)
        outer.push_back({var_of(value, axis), extent(axis)});
    }
    for (const Loop& loop : outer) inner.emplace_back(loop.var);
    move_inwards(func, inner);
    return share_out(composed_.sizes, func, outer, work, machine_.task_work());
  }

  void place(Func func, const Value& value, const LoopLevel& level, int rows) const {
    func.compute_at(level);
    store_across(func, value);
    move_inwards(func, vectorize_across(func, value, rows));
  }

  void schedule_partial(const ReductionStages& stages, const Value& value, const LoopLevel& level) const {
    Func partial = stages.partial;
    place(partial, value, level, tiling_.tile);
    vectorize_lanes(partial, stages, layout_.lanes);
    Stage update = partial.update();
    const Vars inner = concatenated(vectorize_across(update, value, tiling_.tile),
                                    vectorize_lanes(update, stages, layout_.lanes));
    unroll_short_axes(partial, value);
    move_inwards(update,
                 concatenated(concatenated(inner, unroll_short_axes(update, value)), {stages.steps.x}));
    update.never_partition_all();
  }

  void schedule_total(const ReductionStages& stages, const Value& value, const LoopLevel& level,
                      int rows) const {
    Func total = stages.total;
    if (!total.defined()) return;
    place(total, value, level, rows);
    vectorize_lanes(total, stages, layout_.lanes);
    for (int i = 0; i < total.num_update_definitions(); ++i) {
      Stage update = total.update(i);
      Vars loops =
          concatenated(vectorize_across(update, value, rows), vectorize_lanes(update, stages, layout_.lanes));
      move_inwards(update, concatenated(loops, unroll_short_axes(update, value)));
      update.never_partition_all();
    }
    int lanes = layout_.lanes;
    for (Func half : stages.tree) vectorize_lanes(half.compute_at(level), stages, lanes /= 2);
  }

  ComposedKernel& composed_;
  const Kernel& kernel_;
  const RowTiling& tiling_;
  const Machine& machine_;
  const ReductionLayout& layout_;
};

}  // namespace

void schedule(ComposedKernel& composed, const Kernel& kernel, const RowTiling& tiling,
              const Machine& machine) {
  RowSchedule rows(composed, kernel, tiling, machine);
  tiling.split_rows ? rows.by_blocks() : rows.by_rows();
}

}  // namespace primfuse::cpu
