#include <numeric>

#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/cpu.h"
#include "schedules/lowered/rewrites.h"

namespace primfuse::cpu {
namespace {

/// In a dot that is no deeper, the loops around the sum take enough of the time to be worth unrolling.
constexpr int shallow_depth = 64;
constexpr int unrolled_steps = 4;
constexpr int light_epilogue = 16;
/// A tile of fewer rows waits for its weights, and takes as long as one of so many.
constexpr int rows_to_hide_loads = 4;
/// With so many blocks of rows, threads share those out evenly enough, and need not split the columns.
constexpr int blocks_for_each_thread = 4;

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
        run_(terms_per_word(tiling.multiplier)) {}

  void apply() {
    const Tasks tasks = tile_output();
    LoopLevel tile(output_.func, roles_.row ? row_tile_ : panel_);
    if (roles_.sum != roles_.dot) tile = schedule_sum(roles_.sum, tile);
    schedule_sum(roles_.dot, tile);
    if (tiling_.packs) pack_columns(tasks);
    if (tiling_.copy_lanes > 0) copy_rows(tasks);
  }

 private:
  Expr extent(int axis) const { return composed_.sizes(kernel_.axes[axis].extent); }
  bool is_joined() const { return !tiling_.joined.empty(); }

  bool is_shallow() const {
    return provably_at_most(kernel_.extent_of(kernel_.reduced_axes()), shallow_depth);
  }

  /// Halide merges the strided stores of unrolled rows, which it takes for neighbours. Joined rows may not
  /// be.
  bool rows_stay_apart() const {
    return !is_joined() || std::ranges::all_of(kernel_.stores, [&](const Store& store) {
      return store.address.strides[*roles_.column] == 1;
    });
  }

  /// The words that one stored word of `b` becomes.
  int words_from_one() const {
    const auto& panels = second_operand(kernel_).panels;
    if (!panels || !panels->words || (run_ > 1 && !stored_words(kernel_))) return 1;
    return panels->words->per_word() / run_;
  }

  /// How many tiles of rows and of columns make one item of work.
  struct Share {
    Expr tiles, panels;
  };

  Expr matrices() const {
    Expr count = 1;
    for (const int axis : output_.axes)
      count *= axis == roles_.row || axis == roles_.column ? 1 : extent(axis);
    return count;
  }

  static Expr threads() {
    return call_extern(Halide::Int(32), "pf_v2_threads", {pointer_named(worker_name)});
  }

  /// More blocks of rows, where so few items would leave threads idle. Each further block reads `b` again.
  Expr blocks_for_threads(const Expr& blocks, const Expr& panels) const {
    constexpr int most_counted = 32768;  // So that the products cannot overflow.
    const auto counted = [](const Expr& count) { return clamp(count, 1, most_counted); };
    const Expr count = composed_.sizes.derive("threads", threads());
    const Expr others = counted(counted(matrices()) * counted(panels)), items = others * counted(blocks);
    const Expr multiple = min(count, ceil_div(blocks_for_each_thread * count, others));
    return select(items >= blocks_for_each_thread * count || items % count == 0, blocks,
                  ceil_div(blocks, multiple) * multiple);
  }

  /// Small items, since they cost nothing but their turn.
  Share share_in_place(const Expr& tiles, const Expr& panels, const Expr& depth, const Expr& work) const {
    const int fitting =
        tiling_.block_bytes * run_ / byte_size(kernel_.steps[roles_.dot].dtype) / tiling_.rows;
    const int least = is_joined() && tiling_.packs ? least_rows_for_widening / tiling_.rows : 4;
    Expr blocks = ceil_div(tiles, max(fitting / depth, least));
    // A dot of words loses a quarter of its speed where only a call knows its blocks.
    if (run_ == 1 && !ir::can_prove(tiles < 2 * least || work_of({work, tiles}) < 2 * machine_.task_work()))
      blocks = max(blocks, min(blocks_for_threads(blocks, panels), tiles / least));
    const Expr per_block = composed_.sizes.derive("tiles", ceil_div(tiles, blocks));
    return {per_block, composed_.sizes.derive("panels", items_per_task(panels, work_of({work, per_block}),
                                                                       machine_.task_work()))};
  }

  /// Each item copies its rows, which pays only over many columns. So there are as few as keep all threads
  /// busy.
  Share share_with_copies(const Expr& tiles, const Expr& panels) const {
    Axes outer = kernel_.reduced_axes();
    std::erase(outer, kernel_.depth_axes().back());
    const Expr line = max(composed_.sizes(kernel_.extent_of(outer)) *
                              ceil_div(extent(kernel_.depth_axes().back()), copied_row_multiple),
                          1);
    const int fitting = tiling_.block_bytes / (copied_row_multiple * 4 / run_) / tiling_.rows;
    const Expr least_blocks =
        ceil_div(tiles, max(fitting / line, ceil_div(least_rows_for_widening, tiling_.rows)));

    const Expr wanted = composed_.sizes.derive("threads", ceil_div(threads(), matrices()));
    const Expr most_groups = max(extent(*roles_.column) / packed_columns, 1);
    const Expr groups = select(least_blocks >= blocks_for_each_thread * wanted, 1, min(wanted, most_groups));
    const Expr blocks = ceil_div(least_blocks, wanted / groups) * (wanted / groups);
    return {composed_.sizes.derive("tiles", ceil_div(tiles, blocks)),
            composed_.sizes.derive("panels", ceil_div(panels, groups))};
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
    const Expr work = work_of({depth / (2 * run_) + cost_per_element(kernel_), tiling_.columns,
                               std::max(tiling_.rows, rows_to_hide_loads)});
    const Dim rows = is_joined()  ? kernel_.extent_of(tiling_.joined)
                     : roles_.row ? kernel_.axes[*roles_.row].extent
                                  : 1;
    const Expr tiles = ceil_div(composed_.sizes(rows), tiling_.rows);
    const Expr panels = ceil_div(extent(*roles_.column), tiling_.columns);
    const auto [per_block, per_task] = tiling_.copy_lanes > 0 ? share_with_copies(tiles, panels)
                                                              : share_in_place(tiles, panels, depth, work);
    std::vector<Loop> outer;
    if (roles_.row) {
      const Var row = output_.var(*roles_.row);
      const Var in_tile("in_tile");
      func.split(row, row, in_tile, tiling_.rows,
                 is_joined() ? TailStrategy::RoundUp : TailStrategy::GuardWithIf);
      func.split(row, row, row_tile_, per_block, TailStrategy::GuardWithIf);
      if (tiling_.transposes) {
        func.vectorize(in_tile);
      } else if (is_shallow() && cost_per_element(kernel_) <= light_epilogue && rows_stay_apart()) {
        func.unroll(in_tile);
      }
      inner.insert(tiling_.transposes ? inner.begin() : inner.end(), in_tile);
      inner.emplace_back(row_tile_);
      outer.push_back({row, ceil_div(tiles, per_block)});
    }

    func.split(column, column, panel_, per_task, TailStrategy::GuardWithIf);
    inner.emplace_back(panel_);
    outer.insert(outer.begin(), {column, ceil_div(panels, per_task)});

    for (const int axis : reversed(output_.axes)) {
      if (axis != roles_.row && axis != roles_.column) outer.push_back({output_.var(axis), extent(axis)});
    }
    for (const Loop& loop : outer) inner.emplace_back(loop.var);
    move_inwards(func, inner);
    return share_out(composed_.sizes, func, outer, work_of({work, per_block, per_task}),
                     machine_.task_work());
  }

  /// Unrolls a stage of `sum` over the whole tile. Returns its loops, innermost first.
  Vars unroll_tile(const Value& sum, Stage stage) const {
    const Var column = sum.var(*roles_.column);
    Vars loops = {vectorize(stage, column, std::gcd(tiling_.columns, panel_width)), column};
    stage.unroll(column);
    if (roles_.row) {
      stage.unroll(sum.var(*roles_.row));
      loops.emplace_back(sum.var(*roles_.row));
    }
    move_inwards(stage, loops);
    stage.never_partition_all();
    return loops;
  }

  /// Whole tiles are computed even where the output ends, so that their size is a constant.
  void place_tile(const Value& sum, Func func, const LoopLevel& level) const {
    func.compute_at(level).bound_extent(sum.var(*roles_.column), tiling_.columns);
    // Joined rows are whole tiles already. Their bound would also hold for a block, and cut its copy short.
    if (roles_.row && !is_joined()) func.bound_extent(sum.var(*roles_.row), tiling_.rows);
    store_inwards(func, {sum.var(*roles_.column)});
    unroll_tile(sum, func);
  }

  /// Stores the sums of all blocks, ahead of the result. Returns the loop over one tile of one block.
  LoopLevel share_out_blocks(const Value& sum, const ReductionStages& stages) const {
    Func partials = Func(stages.partial).in().compute_root();
    const Var column = sum.var(*roles_.column), in_panel("in_panel"), in_tile("in_tile");
    store_inwards(partials, {column});
    partials.split(column, column, in_panel, tiling_.columns, TailStrategy::RoundUp);
    Vars inner = {vectorize(partials, in_panel, tiling_.lanes), in_panel};
    if (roles_.row) {
      const Var row = sum.var(*roles_.row);
      partials.split(row, row, in_tile, tiling_.rows, TailStrategy::RoundUp).unroll(in_tile);
      inner.emplace_back(in_tile);
    }
    std::vector<Loop> outer = {
        {column, extent(*roles_.column) / tiling_.columns},
        {stages.block_vars[0], ceil_div(extent(kernel_.reduced_axes()[0]), tiling_.block)}};
    for (const int axis : reversed(sum.axes)) {
      if (axis != roles_.column) outer.push_back({sum.var(axis), axis == roles_.row ? 1 : extent(axis)});
    }
    inner.emplace_back(stages.lane);
    for (const Loop& loop : outer) inner.emplace_back(loop.var);
    move_inwards(partials.unroll(in_panel), inner);
    const Expr work = work_of({tiling_.block / 2, tiling_.columns, rows_to_hide_loads});
    return {partials, share_out(composed_.sizes, partials, outer, work, machine_.task_work()).item};
  }

  /// The result is a copy of the accumulators, which frees the epilogue to be a loop over rows. Returns the
  /// loop over the terms.
  LoopLevel schedule_sum(StepId id, const LoopLevel& tile) const {
    const Value& sum = composed_.steps.at(id);
    ReductionStages stages = composed_.reductions.at(id);
    place_tile(sum, sum.func, tile);
    if (tiling_.transposes) {
      // In this order, Halide joins the stores of a vector's rows into shuffles.
      store_inwards(sum.func, {sum.var(*roles_.row), sum.var(*roles_.column)});
      Func(sum.func).reorder(sum.var(*roles_.row), sum.var(*roles_.column));
    }
    if (stages.total.defined()) {
      place_tile(sum, stages.total, tile);
      unroll_tile(sum, stages.total.update());
    }
    place_tile(sum, stages.partial,
               tiling_.splits_depth     ? share_out_blocks(sum, stages)
               : stages.total.defined() ? LoopLevel(stages.total, stages.blocks[0])
                                        : tile);
    Stage update = stages.partial.update();
    Vars loops = unroll_tile(sum, update);
    for (int d = 0; d < stages.steps.dimensions(); ++d) loops.emplace_back(stages.steps[d]);
    move_inwards(update, loops);
    if (const int steps = id == roles_.dot ? steps_to_unroll() : 1; steps > 1)
      update.unroll(stages.steps.x, steps, TailStrategy::GuardWithIf);
    return {stages.partial, stages.steps.x};
  }

  int steps_to_unroll() const {
    // Each step then takes a fixed part of a stored word.
    if (!tiling_.packs && words_from_one() > 1) return words_from_one();
    // With a wider tile, LLVM spills to load the later steps early. So it does to reorder sums of integers.
    const bool narrow = tiling_.columns <= 2 * tiling_.lanes && run_ == 1;
    const Dim& depth = kernel_.axes[kernel_.depth_axes().back()].extent;
    return is_shallow() && narrow && exact_quotient(depth, unrolled_steps) ? unrolled_steps : 1;
  }

  void copy_rows(const Tasks& tasks) const {
    const Value& a = *composed_.dot_rows;
    Func func = a.func;
    const Var depth = a.var(kernel_.depth_axes().back());
    func.compute_at(output_.func, tasks.item).align_storage(depth, copied_row_multiple);
    vectorize(func, depth, tiling_.copy_lanes, TailStrategy::ShiftInwards);
    if (const Dim& length = kernel_.axes[kernel_.depth_axes().back()].extent;
        length.constant() && provably_at_most(length, int64_t{unrolled_steps} * tiling_.copy_lanes))
      func.unroll(depth);
    func.never_partition_all();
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
      if (words_from_one() > 1)
        func.unroll(b.var(kernel_.depth_axes().back()), words_from_one(), TailStrategy::GuardWithIf);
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
  int run_;  ///< The terms in a word, or 1.
  Var row_tile_{"row_tile"}, panel_{"panel"};
};

}  // namespace

void schedule(ComposedKernel& composed, const Kernel& kernel, const DotTiling& tiling,
              const Machine& machine) {
  DotSchedule(composed, kernel, tiling, machine).apply();
}

}  // namespace primfuse::cpu
