#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/cpu.h"

namespace primfuse::cpu {
namespace {

/// In a dot that is no deeper, the loops around the sum take enough of the time to be worth unrolling.
constexpr int shallow_depth = 64;
constexpr int unrolled_steps = 4;
constexpr int light_epilogue = 16;

/// From the inside out: a register tile, a block of rows that stays in L2 and so reuses one panel of `b`
/// from L1, the panels of a task, and the tasks.
class DotSchedule {
 public:
  DotSchedule(ComposedKernel& composed, const Kernel& kernel, const DotTiling& tiling, const Machine& machine)
      : composed_(composed),
        kernel_(kernel),
        tiling_(tiling),
        machine_(machine),
        roles_(dot_axes(kernel)),
        output_(composed.output),
        dot_(composed.steps.at(roles_.dot)) {}

  void apply() {
    const Tasks tasks = tile_output();
    schedule_sum(LoopLevel(output_.func, roles_.row ? row_tile_ : panel_));
    if (tiling_.packs) pack_columns(tasks);
  }

 private:
  Expr extent(int axis) const { return composed_.sizes(kernel_.axes[axis].extent); }

  bool is_shallow() const {
    return provably_at_most(kernel_.extent_of(kernel_.reduced_axes()), shallow_depth);
  }

  Tasks tile_output() {
    Func func = output_.func;
    const Var column = output_.var(*roles_.column);
    const Var in_panel("in_panel");
    func.split(column, column, in_panel, tiling_.columns,
               tiling_.shifts ? TailStrategy::ShiftInwards : TailStrategy::GuardWithIf);
    Vars inner = {in_panel};
    if (!tiling_.transposes) {
      inner = {vectorize(func, in_panel, tiling_.lanes), in_panel};
      func.unroll(in_panel);
    }

    const Expr depth = max(composed_.sizes(kernel_.extent_of(kernel_.reduced_axes())), 1);
    // A multiply-add costs about half as much as an op of a map.
    Expr work = work_of({depth / 2 + cost_per_element(kernel_), tiling_.columns, tiling_.rows});
    std::vector<Loop> outer;
    if (roles_.row) {
      const Var row = output_.var(*roles_.row);
      const Var in_tile("in_tile");
      const Expr tiles = ceil_div(extent(*roles_.row), tiling_.rows);
      const int fitting = machine_.knobs.block_kib.value_or(machine_.l2_kib / 2) * 1024 /
                          byte_size(kernel_.steps[roles_.dot].dtype) / tiling_.rows;
      const Expr per_block =
          composed_.sizes.derive("tiles", ceil_div(tiles, ceil_div(tiles, max(fitting / depth, 4))));
      func.split(row, row, in_tile, tiling_.rows, TailStrategy::GuardWithIf);
      func.split(row, row, row_tile_, per_block, TailStrategy::GuardWithIf);
      if (tiling_.transposes) {
        func.vectorize(in_tile);
      } else if (is_shallow() && cost_per_element(kernel_) <= light_epilogue) {
        func.unroll(in_tile);
      }
      inner.insert(tiling_.transposes ? inner.begin() : inner.end(), in_tile);
      inner.emplace_back(row_tile_);
      outer.push_back({row, ceil_div(tiles, per_block)});
      work = work_of({work, per_block});
    }

    const Expr panels = ceil_div(extent(*roles_.column), tiling_.columns);
    const Expr per_task =
        composed_.sizes.derive("panels", items_per_task(panels, work, machine_.task_work()));
    func.split(column, column, panel_, per_task, TailStrategy::GuardWithIf);
    inner.emplace_back(panel_);
    outer.insert(outer.begin(), {column, ceil_div(panels, per_task)});

    for (const int axis : reversed(output_.axes)) {
      if (axis != roles_.row && axis != roles_.column) outer.push_back({output_.var(axis), extent(axis)});
    }
    for (const Loop& loop : outer) inner.emplace_back(loop.var);
    move_inwards(func, inner);
    return share_out(composed_.sizes, func, outer, work_of({work, per_task}), machine_.task_work());
  }

  /// Unrolls a stage over the whole tile. Returns its loops, innermost first.
  Vars unroll_tile(Stage stage) const {
    const Var column = dot_.var(*roles_.column);
    Vars loops = {vectorize(stage, column, std::min(tiling_.columns, panel_width)), column};
    stage.unroll(column);
    if (roles_.row) {
      stage.unroll(dot_.var(*roles_.row));
      loops.emplace_back(dot_.var(*roles_.row));
    }
    move_inwards(stage, loops);
    stage.never_partition_all();
    return loops;
  }

  /// Whole tiles are computed even where the output ends, so that their size is a constant.
  void place_tile(Func func, const LoopLevel& level) const {
    func.compute_at(level).bound_extent(dot_.var(*roles_.column), tiling_.columns);
    if (roles_.row) func.bound_extent(dot_.var(*roles_.row), tiling_.rows);
    store_inwards(func, {dot_.var(*roles_.column)});
    unroll_tile(func);
  }

  /// The result is a copy of the accumulators, which frees the epilogue to be a loop over rows.
  void schedule_sum(const LoopLevel& tile) const {
    ReductionStages stages = composed_.reductions.at(roles_.dot);
    place_tile(dot_.func, tile);
    if (tiling_.transposes) {
      // In this order, Halide joins the stores of a vector's rows into shuffles.
      store_inwards(dot_.func, {dot_.var(*roles_.row), dot_.var(*roles_.column)});
      Func(dot_.func).reorder(dot_.var(*roles_.row), dot_.var(*roles_.column));
    }
    if (stages.total.defined()) {
      place_tile(stages.total, tile);
      unroll_tile(stages.total.update());
    }
    place_tile(stages.partial, stages.total.defined() ? LoopLevel(stages.total, stages.blocks[0]) : tile);
    Stage update = stages.partial.update();
    Vars loops = unroll_tile(update);
    for (int d = 0; d < stages.steps.dimensions(); ++d) loops.emplace_back(stages.steps[d]);
    move_inwards(update, loops);
    // With a wider tile, LLVM spills to load the later steps early.
    const bool narrow = tiling_.columns <= 2 * tiling_.lanes;
    if (is_shallow() && narrow &&
        exact_quotient(kernel_.axes[kernel_.reduced_axes().back()].extent, unrolled_steps))
      update.unroll(stages.steps.x, unrolled_steps);
  }

  void pack_columns(const Tasks& tasks) const {
    const Value& b = *composed_.dot_columns;
    Func func = b.func;
    const Var column = b.var(*roles_.column);
    func.compute_at(output_.func, panel_)
        .hoist_storage(output_.func, tasks.task)
        .bound_extent(column, tiling_.columns);
    store_inwards(func, {column});
    const Var lane = vectorize(func, column, tiling_.lanes);
    func.never_partition_all();
    if (!tiling_.packs_in_tiles) {
      move_inwards(func, {lane, column});
      func.unroll(column);
      return;
    }
    const int depth = kernel_.reduced_axes().back();
    const Var in_tile("in_tile");
    func.split(b.var(depth), b.var(depth), in_tile, transposed_run, TailStrategy::ShiftInwards)
        .unroll(in_tile);
    move_inwards(func, {lane, in_tile, b.var(depth), column});
    transpose_tile(composed_.steps.at(roles_.b), *roles_.column, tiling_.lanes, depth, {func, b.var(depth)});
  }

  ComposedKernel& composed_;
  const Kernel& kernel_;
  const DotTiling& tiling_;
  const Machine& machine_;
  DotAxes roles_;
  const Value& output_;
  const Value& dot_;
  Var row_tile_{"row_tile"}, panel_{"panel"};
};

}  // namespace

void schedule(ComposedKernel& composed, const Kernel& kernel, const DotTiling& tiling,
              const Machine& machine) {
  DotSchedule(composed, kernel, tiling, machine).apply();
}

}  // namespace primfuse::cpu
