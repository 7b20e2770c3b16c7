#pragma once

#include "generators/compose.h"
#include "generators/halide_ir.h"
#include "schedules/cpu/tiling.h"

/// Our CPU schedule for each kind of kernel, and what they share.
namespace primfuse::cpu {

using Halide::Func, Halide::LoopLevel, Halide::Stage, Halide::TailStrategy, Halide::Var;
using Vars = std::vector<Halide::VarOrRVar>;

struct Loop {
  Var var;
  Expr extent;
};

/// The two loops that `share_out` leaves.
struct Tasks {
  Var item{"item"};  ///< One coordinate of all the loops.
  Var task{"task"};
};

/// Makes a pure stage's outermost loops, given innermost first, into tasks of at least `task_work`. A
/// kernel that is smaller is one task, which the runtime runs on the caller's thread.
Tasks share_out(Sizes& sizes, Func func, const std::vector<Loop>& loops, const Expr& work_per_item,
                int task_work);

/// Makes these the innermost loops, in this order. The others keep theirs.
void move_inwards(Stage stage, Vars vars);
/// Makes these the innermost dimensions in memory.
void store_inwards(Func func, std::vector<Var> vars);

/// Splits `var`, which stays as the outer loop, and returns the vectorized inner one.
Var vectorize(Stage stage, const Var& var, int lanes, TailStrategy tail = TailStrategy::RoundUp);

/// Loads a tile of `lanes` by `transposed_run` elements in vectors along `dense`, and interleaves them so
/// that vectors along `wanted` are dense too.
void transpose_tile(const Value& load, int wanted, int lanes, int dense, const LoopLevel& tile);

inline Expr ceil_div(const Expr& a, const Expr& b) { return (a - 1) / b + 1; }

/// How many of `items` make one task. The shares are equal, so that the last is no stub.
inline Expr items_per_task(const Expr& items, const Expr& work_per_item, int task_work) {
  return max(ceil_div(items, max(items / ceil_div(task_work, work_per_item), 1)), 1);
}

/// Saturates beyond the work of any task.
Expr work_of(const std::vector<Expr>& factors);

void schedule(ComposedKernel& composed, const Kernel& kernel, const MapTiling& tiling,
              const Machine& machine);
void schedule(ComposedKernel& composed, const Kernel& kernel, const RowTiling& tiling,
              const Machine& machine);
void schedule(ComposedKernel& composed, const Kernel& kernel, const ScatterTiling& tiling,
              const Machine& machine);
void schedule(ComposedKernel& composed, const Kernel& kernel, const ScanTiling& tiling,
              const Machine& machine);
void schedule(ComposedKernel& composed, const Kernel& kernel, const StencilTiling& tiling,
              const Machine& machine);
void schedule(ComposedKernel& composed, const Kernel& kernel, const DotTiling& tiling,
              const Machine& machine);
void schedule(ComposedKernel& composed, const Kernel& kernel, const SortTiling& tiling,
              const Machine& machine);

}  // namespace primfuse::cpu
