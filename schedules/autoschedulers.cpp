// Halide's own autoschedulers, on the same composed pipelines as ours.

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "generators/halide_ir.h"
#include "schedules/schedule.h"

namespace primfuse {
namespace {

/// Stands in for the extent of a flat input. Autoschedulers only need it to cover the accesses.
constexpr int input_estimate = 1U << 30U;
/// The terms that one f32 accumulator takes.
constexpr int most_terms = 1024;

/// Blocks that divide the sum leave a plain loop nest, with no predicate.
int block_for(const Kernel& kernel) {
  const Axes reduced = kernel.reduced_axes();
  const auto extent = reduced.empty() ? std::nullopt : kernel.axes[reduced.back()].extent.constant();
  for (int block = most_terms; extent > most_terms && block >= most_terms / 8; --block) {
    if (*extent % block == 0) return block;
  }
  return most_terms;
}

/// Autoschedulers ignore a reduction's predicate, and so look at steps beyond its end. There the bounds of
/// promise_clamped are empty, which stops Adams2019. A true clamp has bounds everywhere.
struct RemovePromises : ir::IRMutator {
  using IRMutator::visit;
  Expr visit(const ir::Call* call) override {
    if (!call->is_intrinsic(ir::Call::promise_clamped)) return IRMutator::visit(call);
    const Expr value = mutate(call->args[0]);
    return has_predicate ? Halide::clamp(value, call->args[1], call->args[2]) : value;
  }

  bool has_predicate = false;
};

void remove_promises(const ComposedKernel& composed) {
  for (const auto& [step, stages] : composed.reductions) {
    RemovePromises rewrite;
    rewrite.has_predicate = !stages.partial.function().update(0).split_predicate().empty();
    stages.partial.function().mutate(&rewrite);
  }
}

/// The Funcs whose place is a real choice: the computed values that are used again or summed, and what a dot
/// could pack.
std::set<std::string> worth_placing(const ComposedKernel& composed, const Kernel& kernel) {
  std::set<std::string> names = {composed.output.func.name()};
  if (composed.dot_columns) names.insert(composed.dot_columns->func.name());
  const std::vector<Axes> varying = varying_axes(kernel);
  std::set<StepId> used;
  for (const auto& [user, value] : composed.steps) {
    const std::vector<StepId>& operands = kernel.steps[user].operands;
    for (const StepId id : std::set(operands.begin(), operands.end())) {
      const bool is_computed = composed.steps.contains(id) && !kernel.steps[id].operands.empty();
      if (is_computed && (!used.insert(id).second || varying[id] != varying[user]))
        names.insert(composed.steps.at(id).func.name());
    }
  }
  return names;
}

/// Each view and each scalar op is a Func of its own, and Adams2019's search takes minutes over a few dozen.
void inline_the_rest(const ComposedKernel& composed, const std::set<std::string>& kept) {
  const std::vector<ir::Function> outputs = {composed.output.func.function()};
  const std::map<std::string, ir::Function> all = ir::build_environment(outputs);
  for (const std::string& name : ir::topological_order(outputs, all)) {
    for (auto& [callee_name, callee] : ir::find_direct_calls(all.at(name))) {
      // Autoschedulers know an input by the Func that wraps it.
      if (!callee.is_pure() || callee_name.ends_with("_im") || kept.contains(callee_name)) continue;
      callee.lock_loop_levels();
      ir::inline_function(all.at(name), callee);
    }
  }
}

/// The plugins lie beside libHalide.
std::filesystem::path plugin_path(Scheduler scheduler) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&Halide::load_plugin), &library);
  return std::filesystem::path(library.dli_fname)
      .replace_filename(fmt::format("libautoschedule_{}.so", scheduler));
}

int extent_estimate(const Kernel& kernel, int axis, const DimValues& sizes) {
  return static_cast<int>(std::clamp<int64_t>(evaluate(kernel.axes[axis].extent, sizes), 1, max_extent));
}

DimValues set_estimates(ComposedKernel& composed, const Kernel& kernel, const Ints& size_hints) {
  DimValues values;
  for (size_t i = 0; i < kernel.sizes.size(); ++i) {
    values[kernel.sizes[i].atom()->name] = size_hints.at(i);
    Halide::Param<int32_t>(composed.sizes.params()[i]).set_estimate(static_cast<int32_t>(size_hints[i]));
  }
  for (auto& [buffer, input] : composed.inputs) input.set_estimates({{0, input_estimate}});
  for (const int axis : composed.output.axes)
    composed.output.func.set_estimate(composed.output.var(axis), 0, extent_estimate(kernel, axis, values));
  return values;
}

/// While an autoscheduler looks, each load is an input with a dimension for each of its axes. In a flat
/// input, a tile would seem to read all that lies between its rows.
class StandIns : ir::IRMutator {
 public:
  StandIns(const ComposedKernel& composed, const Kernel& kernel, const DimValues& sizes)
      : output_(composed.output.func.function()) {
    for (const auto& [id, value] : composed.steps) {
      const auto* load = kernel.steps[id].as<step::Load>();
      if (!load || value.axes.empty()) continue;
      Axes in_memory = reversed(value.axes);
      std::ranges::stable_sort(in_memory, {}, [&](int axis) {
        return load->panels && load->panels->axis == axis
                   ? 0
                   : std::abs(evaluate(load->address.strides[axis], sizes));
      });
      StandIn& added = all_.emplace_back(StandIn{
          value.func, {value.func.type(), static_cast<int>(in_memory.size()), fmt::format("load{}", id)}});
      for (const int axis : in_memory) {
        added.input.dim(static_cast<int>(added.order.size()))
            .set_estimate(0, extent_estimate(kernel, axis, sizes));
        added.order.push_back(value.dimension(axis));
      }
    }
  }

  /// Puts them in place of the loads, or the loads back.
  void exchange() {
    for (auto& [name, function] : ir::build_environment({output_})) function.mutate(this);
  }

 private:
  struct StandIn {
    Halide::Func load;
    Halide::ImageParam input;
    std::vector<int> order;  ///< The load's dimension for each of the input's.
  };

  using IRMutator::visit;
  Expr visit(const ir::Call* call) override {
    std::vector<Expr> at(call->args.size());
    for (const auto& [load, input, order] : all_) {
      if (call->name == load.name()) {
        for (size_t d = 0; d < at.size(); ++d) at[d] = mutate(call->args[order[d]]);
        return input(at);
      }
      if (call->name == input.name() || call->name == Halide::Func(input).name()) {
        for (size_t d = 0; d < at.size(); ++d) at[order[d]] = mutate(call->args[d]);
        return load(at);
      }
    }
    return IRMutator::visit(call);
  }

  ir::Function output_;
  std::vector<StandIn> all_;
};

}  // namespace

ComposedKernel schedule_with_halide(const Kernel& kernel, Scheduler scheduler, const Ints& size_hints,
                                    const Halide::Target& target) {
  ComposedKernel composed = compose(kernel, {{.block = block_for(kernel)}}, target);
  remove_promises(composed);
  StandIns stand_ins(composed, kernel, set_estimates(composed, kernel, size_hints));
  stand_ins.exchange();
  inline_the_rest(composed, worth_placing(composed, kernel));
  // Adams2019 unrolls a loop that is short by the estimates, even if its extent is not constant.
  setenv("HL_PERMIT_FAILED_UNROLL", "1", 1);
  Halide::load_plugin(plugin_path(scheduler));
  std::string name(to_text(scheduler));
  name[0] = static_cast<char>(std::toupper(name[0]));
  Halide::AutoschedulerParams parameters(name);
  if (scheduler == Scheduler::mullapudi2016 && target.has_gpu_feature())
    parameters.extra["experimental_gpu_schedule"] = "1";
  Halide::Pipeline(composed.output.func).apply_autoscheduler(target, parameters);
  stand_ins.exchange();
  return composed;
}

}  // namespace primfuse
