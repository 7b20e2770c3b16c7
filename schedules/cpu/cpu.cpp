#include "schedules/cpu/cpu.h"

#include "passes/fusion/dot_axes.h"
#include "schedules/schedule.h"

namespace primfuse {
namespace cpu {

Expr work_of(const std::vector<Expr>& factors) {
  constexpr int most = 1U << 22U;
  Expr work = Halide::cast<int64_t>(1);
  for (const Expr& factor : factors) work = min(work * max(factor, 1), most);
  return ir::simplify(Halide::cast<int32_t>(work));
}

Tasks share_out(Sizes& sizes, Func func, const std::vector<Loop>& loops, const Expr& work_per_item,
                int task_work) {
  const Tasks tasks;
  // A split by 1 gives a coordinate a name. Left as a remainder of the fused loop, its bounds would be the
  // whole axis, and so would the allocations within an item.
  for (size_t i = 0; i < loops.size() && loops.size() > 1; ++i) {
    const auto& splits = func.function().definition().schedule().splits();
    if (std::ranges::count(splits, loops[i].var.name(), &ir::Split::old_var) != 0) continue;
    func.split(loops[i].var, loops[i].var, Var("unit" + std::to_string(i)), 1);
  }
  Var all = loops.empty() ? Var::outermost() : loops[0].var;
  Expr items = loops.empty() ? 1 : loops[0].extent;
  for (size_t i = 1; i < loops.size(); ++i) {
    const Var fused("fused" + std::to_string(i));
    func.fuse(all, loops[i].var, fused);
    all = fused;
    items *= loops[i].extent;
  }
  const Expr share = sizes.derive("items", items_per_task(items, work_per_item, task_work));
  func.split(all, tasks.task, tasks.item, share, TailStrategy::GuardWithIf);
  if (!ir::can_prove(items <= share)) func.parallel(tasks.task);
  // The tails here are cheap, and peeling them would copy the whole body.
  func.never_partition_all();
  return tasks;
}

void move_inwards(Stage stage, Vars vars) {
  for (const ir::Dim& loop : stage.get_schedule().dims()) {
    const std::string name = loop.var.substr(loop.var.rfind('.') + 1);
    const bool placed = std::ranges::count(vars, name, &Halide::VarOrRVar::name) != 0;
    if (!placed && name != Var::outermost().name()) vars.emplace_back(name, loop.is_rvar());
  }
  stage.reorder(vars);
}

void store_inwards(Func func, std::vector<Var> vars) {
  for (const Var& var : func.args()) {
    if (std::ranges::count(vars, var.name(), &Var::name) == 0) vars.push_back(var);
  }
  if (vars.size() > 1) func.reorder_storage(vars);
}

Var vectorize(Stage stage, const Var& var, int lanes, TailStrategy tail) {
  const Var inner(var.name() + "_lane");
  stage.split(var, var, inner, lanes, tail);
  if (lanes > 1) stage.vectorize(inner);
  return inner;
}

void transpose_tile(const Value& load, int wanted, int lanes, int dense, const LoopLevel& tile) {
  Func func = load.func;
  func.compute_at(tile).bound_extent(load.var(wanted), lanes).bound_extent(load.var(dense), transposed_run);
  store_inwards(func, {load.var(wanted), load.var(dense)});
  func.vectorize(load.var(dense)).unroll(load.var(wanted));
}

namespace {

ComposeOptions options_for(const Version& version) {
  if (const auto* row = std::get_if<RowTiling>(&version.tiling)) return {row->layout, row->first_reduced};
  if (const auto* scan = std::get_if<ScanTiling>(&version.tiling)) return {.across = scan->across};
  if (const auto* stencil = std::get_if<StencilTiling>(&version.tiling))
    return {.may_be_empty = stencil->may_be_empty};
  if (!std::holds_alternative<DotTiling>(version.tiling)) return {};
  const Kernel& kernel = version.kernel;
  const auto& tiling = std::get<DotTiling>(version.tiling);
  const DotAxes roles = dot_axes(kernel);
  ComposeOptions options{.layout = {.block = tiling.block},
                         .joined = tiling.joined,
                         .terms_per_word = terms_per_word(tiling.multiplier),
                         .row_ends = tiling.copy_lanes == 0   ? RowEnds::whole
                                     : tiling.copy_lanes == 1 ? RowEnds::repeated
                                                              : RowEnds::unset};
  if (roles.row && tiling.joined.empty() && !exact_quotient(kernel.axes[*roles.row].extent, tiling.rows))
    options.overhanging.push_back(*roles.row);
  if (!tiling.shifts) options.overhanging.push_back(*roles.column);
  return options;
}

}  // namespace
}  // namespace cpu

ComposedKernel schedule_for_cpu(const Version& version, const Machine& machine,
                                const Halide::Target& target) {
  // A task that streams ends by waiting for memory, so it should be long.
  Machine paced = machine;
  if (version.streams && !machine.knobs.task_work) paced.knobs.task_work = 8 * machine.task_work();
  ComposeOptions options = cpu::options_for(version);
  options.fixed_loads_vary = true;
  ComposedKernel composed = compose(version.kernel, options, target);
  std::visit([&](const auto& tiling) { cpu::schedule(composed, version.kernel, tiling, paced); },
             version.tiling);
  return composed;
}

}  // namespace primfuse
