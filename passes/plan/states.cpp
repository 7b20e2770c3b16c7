#include <algorithm>

#include "passes/fusion/digits.h"
#include "passes/plan/pipeline.h"

namespace primfuse {
namespace {

/// The moments, from the output's first on, that still need the input.
int moments_of_overlap(const Timeline& uses, int input, int output) {
  const auto has = [](int buffer) {
    return [buffer](const std::vector<int>& moment) { return std::ranges::count(moment, buffer) != 0; };
  };
  return static_cast<int>(std::count_if(std::ranges::find_if(uses, has(output)), uses.end(), has(input)));
}

/// Whether the launch is a map that stores each element of the output once, and reads the input only there.
bool reads_where_it_stores(const Plan& plan, const Launch& launch, int read, int stored) {
  Kernel kernel = plan.kernels[launch.kernel];
  const auto store = std::ranges::find(kernel.stores, stored, &Store::buffer);
  const std::vector<Affine*> loads = accesses_to(kernel, read);
  return kernel.kind() == KernelKind::map && store != kernel.stores.end() && !loads.empty() &&
         launch.offsets[read] == launch.offsets[stored] && axes_of(store->address) == kernel.kept_axes() &&
         std::ranges::all_of(loads, [&](const Affine* address) { return *address == store->address; });
}

/// Marks the kernel that has both buffers, if it can work in place.
bool update_in_place(Plan& plan, int input, int output) {
  for (const statement::Any& next : plan.body.statements) {
    const auto* call = std::get_if<statement::Call>(&next.action);
    if (!call) continue;
    Launch& launch = plan.launches[call->launch];
    const auto position = [&](int buffer) {
      return static_cast<int>(std::ranges::find(launch.buffers, buffer) - launch.buffers.begin());
    };
    const int read = position(input), stored = position(output);
    if (std::max(read, stored) == std::ssize(launch.buffers)) continue;
    if (!reads_where_it_stores(plan, launch, read, stored)) return false;
    // Its other launches lose little by that.
    return plan.kernels[launch.kernel].in_place.emplace(read, stored).first->second == stored;
  }
  return false;
}

}  // namespace

void share_states(Plan& plan, const std::map<std::string, std::string>& names, const TargetMachine& machine) {
  if (names.empty()) return;
  const Timeline uses = timeline_of(plan);
  plan.states = paired_ports(plan.inputs, plan.outputs, names, "--state");
  for (const PortPair& state : plan.states) {
    const int output = static_cast<int>(plan.inputs.size()) + state.output;
    const int overlap = moments_of_overlap(uses, state.input, output);
    if (overlap == 0 ||
        (overlap == 1 && machine.has_ordered_loops && update_in_place(plan, state.input, output)))
      continue;
    plan.buffers.push_back(Buffer(plan.buffers[output]));
    plan.buffers[output].home = Buffer::Home::workspace;
    const int copy = static_cast<int>(plan.buffers.size()) - 1;
    const Dim& elements = plan.buffers[copy].elements;
    if (plan.buffers[copy].is_late) plan.body.statements.push_back({statement::Reserve{copy, elements}});
    plan.body.statements.push_back({statement::Copy{output, copy, elements}});
  }
}

}  // namespace primfuse
