#include <algorithm>

#include "passes/plan/pipeline.h"

namespace primfuse {
namespace {

int position_of(const std::vector<Port>& ports, const std::string& name, std::string_view role) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  throw UsageError(fmt::format("--state: the model has no {} {}; it has {}", role, quoted_if_needed(name),
                               names.empty() ? "none" : joined(names)));
}

bool overlap_in_time(const Timeline& uses, int input, int output) {
  bool started = false;
  for (const std::vector<int>& moment : uses) {
    started = started || std::ranges::count(moment, output) != 0;
    if (started && std::ranges::count(moment, input) != 0) return true;
  }
  return false;
}

}  // namespace

void share_states(Plan& plan, const std::map<std::string, std::string>& names) {
  if (names.empty()) return;
  const Timeline uses = timeline_of(plan);
  for (const auto& [input_name, output_name] : names) {
    const State state{position_of(plan.inputs, input_name, "input"),
                      position_of(plan.outputs, output_name, "output")};
    const TensorType& before = plan.inputs[state.input].type;
    const TensorType& after = plan.outputs[state.output].type;
    if (before.dtype != after.dtype)
      throw UsageError(fmt::format("--state {}={} needs one dtype, got {} and {}", input_name, output_name,
                                   before, after));
    if (std::ranges::count(plan.states, state.output, &State::output) != 0)
      throw UsageError(fmt::format("--state gives the output {} twice", quoted_if_needed(output_name)));
    plan.states.push_back(state);

    const int output = static_cast<int>(plan.inputs.size()) + state.output;
    if (!overlap_in_time(uses, state.input, output)) continue;
    plan.buffers.push_back(Buffer(plan.buffers[output]));
    plan.buffers[output].home = Buffer::Home::workspace;
    plan.body.statements.push_back({statement::Copy{output, static_cast<int>(plan.buffers.size()) - 1}});
  }
}

}  // namespace primfuse
