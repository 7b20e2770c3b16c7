// The pipeline: every pass from a graph of primitives to a plan, in order.

#include "passes/plan/plan.h"

#include "passes/narrow/narrow.h"
#include "passes/plan/pipeline.h"
#include "passes/rewrites/graph_passes.h"
#include "passes/rewrites/simplify.h"
#include "passes/winograd/winograd.h"

namespace primfuse {

Plan make_plan(const Graph& graph, const PlanOptions& options) {
  const TargetMachine& machine = options.machine;
  // These go before folding, which widens the small weights. Later passes match simple forms.
  Graph simple = options.replaceable_weights ? with_weights_hidden(graph) : graph;
  simple = compute_on_bytes(simple, machine);
  if (machine.has_tensor_cores) simple = use_half_dots(simple);
  simple = simplify(simple);
  if (options.fuse && machine.has_ordered_loops) simple = unroll_stencil_loops(std::move(simple));
  if (machine.is_gpu && !options.carries.empty())
    throw UsageError("--carry needs a CPU; on a GPU, --state keeps a tensor in place");
  for (const auto& [input, output] : options.states) {
    if (options.carries.contains(input))
      throw UsageError(fmt::format("--state and --carry both give {}", quoted_if_needed(input)));
  }
  Plan plan =
      plan_statements(carry_tensors(std::move(simple), options.carries, options.half_caches), options);
  // A state may move its output to the workspace, so memory is planned last.
  share_states(plan, options.states, machine);
  plan_memory(plan);
  return plan;
}

FusedGraph fuse_region(Graph graph, const std::map<int, Array>& constant_inputs, const PlanOptions& options,
                       size_t in_place) {
  const TargetMachine& machine = options.machine;
  const OutputCounts outputs{graph.outputs().size() - in_place, in_place};
  // A batch norm must be in the weights before Winograd transforms them.
  graph =
      fold_scales_into_weights(std::move(graph), /*lifts=*/!machine.is_gpu && !options.replaceable_weights);
  if (machine.winograd_pays) graph = use_winograd(std::move(graph), WinogradForm::stored_transforms);
  graph = place_sorts(graph, machine.has_ordered_loops);
  if (options.fuse && machine.has_ordered_loops) graph = filters_as_sums(graph);
  // Only the gathers that survived simplifying need guards. The guards of constant indices then fold away.
  // They name the table as the model has it, before one gather becomes those of its codes and its scales.
  graph = guard_indices(graph);
  if (machine.most_unsorted_updates) graph = sort_updates(graph, *machine.most_unsorted_updates);
  graph = simplify(gather_narrow(graph));
  // Folding would store the transforms of these weights, so it does not run again. A dot must read them
  // where they lie, which takes fusion.
  if (options.fuse && machine.winograd_pays)
    graph = tidy(use_winograd(std::move(graph), WinogradForm::reals));
  if (options.fuse && machine.integer_winograd_pays)
    graph = tidy(use_winograd(std::move(graph), WinogradForm::bytes));
  if (options.fuse && !machine.is_gpu) graph = split_deep_dots(graph, machine);
  // The constants are final now. Fusion and chains arrange a dot differently if its operand has a layout.
  Layouts layouts = choose_layouts(graph, constant_inputs, machine);
  FusedGraph fused{fuse(std::move(graph), std::move(layouts), machine, outputs, !options.fuse)};
  // Two ways to keep the tensors between kernels out of memory: a GPU's, and a CPU's.
  if (options.fuse && machine.longest_fused_head > 0) fuse_attention(fused, machine.longest_fused_head);
  if (options.fuse && machine.chains_pay) take_chains(fused, machine);
  // Panels run along one loop of a kernel, and only now have the loops stopped splitting and merging.
  apply_layouts(fused, machine);
  return fused;
}

}  // namespace primfuse
