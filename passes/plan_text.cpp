#include "passes/plan.h"

namespace primfuse {
namespace {

std::string buffer_name(const Plan& plan, int id) {
  const Buffer& buffer = plan.buffers[id];
  switch (buffer.home) {
    case Buffer::Home::input: return quoted_if_needed(plan.inputs[buffer.index].name);
    case Buffer::Home::output: return quoted_if_needed(plan.outputs[buffer.index].name);
    case Buffer::Home::constant: return fmt::format("constant{}", buffer.index);
    case Buffer::Home::workspace: return fmt::format("slot{}", buffer.index);
  }
  unreachable("a buffer has a home");
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace

std::string to_text(const Plan& plan) {
  std::string text = fmt::format("{}, {}\n", counted(plan.kernels.size(), "kernel", "kernels"),
                                 counted(plan.launches.size(), "launch", "launches"));
  for (size_t i = 0; i < plan.slots.size(); ++i) text += fmt::format("slot{}: {} bytes\n", i, plan.slots[i]);
  for (size_t i = 0; i < plan.kernels.size(); ++i) text += fmt::format("\nk{} = {}", i, plan.kernels[i]);
  text += '\n';
  for (const Launch& launch : plan.launches) {
    std::vector<std::string> arguments;
    for (const int buffer : launch.buffers) arguments.push_back(buffer_name(plan, buffer));
    for (const Dim& size : launch.sizes) arguments.push_back(to_text(size));
    text += fmt::format("k{}({}){}{}\n", launch.kernel, joined(arguments),
                        launch.origin.empty() ? "" : "  # ", launch.origin);
    if (!launch.failure.empty()) text += fmt::format("  if true, fail: {}\n", launch.failure);
    for (const std::string& refusal : launch.refusals) text += fmt::format("  {}\n", refusal);
  }
  return text;
}

}  // namespace primfuse
