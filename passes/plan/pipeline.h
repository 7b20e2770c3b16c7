#pragma once

#include <map>
#include <string>
#include <vector>

#include "passes/fusion/fuse.h"
#include "passes/plan/plan.h"

// The steps of make_plan, each in a file of its own. plan.cpp gives their order and the reasons for it.

namespace primfuse {

/// Kernels of which each reads what the one before stores, and nothing else does. A thread takes one strip
/// through them all, so the tensors between them exist only a strip at a time, in its cache.
struct BoundChain {
  Strips strips;
  std::vector<BoundKernel> kernels;  ///< For one strip.
  std::map<NodeId, Dim> links;       ///< The elements in a strip of each tensor between them.
};

struct FusedGraph : Fusion {
  std::multimap<NodeId, BoundChain> chains;  ///< By the root of the last kernel, which is where each runs.
};

/// Runs the passes that see a model, or one region, at a time. `constant_inputs` is as for choose_layouts,
/// and `in_place` as in a CarriedStep.
FusedGraph fuse_region(Graph graph, const std::map<int, Array>& constant_inputs, const PlanOptions& options,
                       size_t in_place = 0);

/// Moves the kernels that are worth chaining from `kernels` to `chains`.
void take_chains(FusedGraph& fused, const TargetMachine& machine);

/// Makes each dot read its constant operand in the chosen layout. A gather of that matrix's columns reads the
/// same copy, so a tied embedding is stored once. It only notes what to pack, and copies nothing.
void apply_layouts(FusedGraph& fused, const TargetMachine& machine);

/// Turns nodes into buffers, and kernels into launches. It calls fuse_region for each step, and for each
/// region that it meets.
Plan plan_statements(CarriedModel model, const PlanOptions& options);

/// b0[i0 + 48] becomes b0[i0], and the launch passes x[48:]. So kernels that differ only in where they read
/// and write become equal. Gives what it took off each buffer, in elements.
///
/// An offset that is known to be no multiple of `alignment` bytes leaves its remainder in the kernel. The
/// schedule can then treat that one buffer as unaligned, and the others as aligned.
std::vector<Dim> take_offsets(Kernel& kernel, int alignment);

/// For each moment of a run, the buffers that must be there.
using Timeline = std::vector<std::vector<int>>;
Timeline timeline_of(const Plan& plan);

/// Lets each named output share its input's buffer. A map that reads the input only where it stores the
/// output works in place. If the input is needed in any other way once the output is begun, the output is
/// made in the workspace and copied last. Throws UsageError if the names are wrong.
void share_states(Plan& plan, const std::map<std::string, std::string>& names, const TargetMachine& machine);

/// Gives each workspace buffer a slot, shared with those that are never live with it. Drops unused constants.
void plan_memory(Plan& plan);

}  // namespace primfuse
