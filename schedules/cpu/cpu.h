#pragma once

#include <Halide.h>

#include "generators/compose.h"
#include "schedules/cpu/tiling.h"

/// Our CPU schedule for each kind of kernel, and what they share.
namespace primfuse::cpu {

struct Loop {
  Halide::Var var;
  Halide::Expr extent;
};

/// The two loops that `share_out` leaves.
struct Tasks {
  Halide::Var item{"item"};  ///< One coordinate of all the loops.
  Halide::Var task{"task"};
};

/// Makes a pure stage's outermost loops, given innermost first, into tasks of at least `task_work`. A
/// kernel that is smaller is one task, which the runtime runs on the caller's thread.
Tasks share_out(Sizes& sizes, Halide::Func func, const std::vector<Loop>& loops,
                const Halide::Expr& work_per_item, int task_work);

/// Makes these the innermost loops, in this order. The others keep theirs.
void move_inwards(Halide::Stage stage, std::vector<Halide::VarOrRVar> vars);
/// Makes these the innermost dimensions in memory.
void store_inwards(Halide::Func func, std::vector<Halide::Var> vars);

/// Splits `var`, which stays as the outer loop, and returns the vectorized inner one.
Halide::Var vectorize(Halide::Stage stage, const Halide::Var& var, int lanes,
                      Halide::TailStrategy tail = Halide::TailStrategy::RoundUp);

/// Loads a tile of `lanes` by `transposed_run` elements in vectors along `dense`, and interleaves them so
/// that vectors along `wanted` are dense too.
void transpose_tile(const Value& load, int wanted, int lanes, int dense, const Halide::LoopLevel& tile);

inline Halide::Expr ceil_div(const Halide::Expr& a, const Halide::Expr& b) { return (a - 1) / b + 1; }

/// How many of `items` make one task. The shares are equal, so that the last is no stub.
inline Halide::Expr items_per_task(const Halide::Expr& items, const Halide::Expr& work_per_item,
                                   int task_work) {
  return max(ceil_div(items, max(items / ceil_div(task_work, work_per_item), 1)), 1);
}

/// Saturates beyond the work of any task.
Halide::Expr work_of(const std::vector<Halide::Expr>& factors);

void schedule_map(ComposedKernel& composed, const Kernel& kernel, const MapTiling& tiling,
                  const Machine& machine);
void schedule_row(ComposedKernel& composed, const Kernel& kernel, const RowTiling& tiling,
                  const Machine& machine);
void schedule_updates(ComposedKernel& composed, const Kernel& kernel, const UpdateTiling& tiling,
                      const Machine& machine);
void schedule_dot(ComposedKernel& composed, const Kernel& kernel, const DotTiling& tiling,
                  const Machine& machine);

}  // namespace primfuse::cpu
