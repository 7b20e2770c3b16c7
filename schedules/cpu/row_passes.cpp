#include "schedules/cpu/row_passes.h"

#include <algorithm>
#include <set>

namespace primfuse {
namespace {

struct Usage {
  bool along_row = false;
  std::set<StepId> passes;  ///< Named by their reductions, or `storing`. Empty for a step that is not needed.
  std::vector<StepId> users;
};

constexpr StepId storing = -1;

std::vector<Usage> usage_of(const Kernel& kernel) {
  const std::vector<Axes> varying = varying_axes(kernel);
  std::vector<Usage> usage(kernel.steps.size());
  for (const Store& store : kernel.stores) {
    usage[store.step].passes.insert(storing);
    usage[store.step].users.push_back(storing);
  }
  for (auto id = static_cast<StepId>(kernel.steps.size()) - 1; id >= 0; --id) {
    usage[id].along_row =
        std::ranges::any_of(varying[id], [&](int axis) { return kernel.axes[axis].reduced; });
    if (usage[id].passes.empty()) continue;
    const std::set<StepId> passes = kernel.steps[id].is<step::Reduce>() ? std::set{id} : usage[id].passes;
    for (const StepId operand : kernel.steps[id].operands) {
      usage[operand].passes.insert(passes.begin(), passes.end());
      usage[operand].users.push_back(id);
    }
  }
  return usage;
}

bool is_slow_to_read(const Step& step, std::optional<int> vector_axis) {
  if (step.is<step::Gather>()) return true;
  const auto* load = step.as<step::Load>();
  return load && vector_axis && load->address.strides[*vector_axis] != 0 &&
         load->address.strides[*vector_axis] != 1;
}

}  // namespace

std::vector<StepId> row_statistics(const Kernel& kernel) {
  const std::vector<Usage> usage = usage_of(kernel);
  std::vector<bool> after_reduction(usage.size());
  std::vector<StepId> statistics;
  for (StepId id = 0; id < std::ssize(usage); ++id) {
    const Step& step = kernel.steps[id];
    if (usage[id].along_row || usage[id].passes.empty()) continue;
    after_reduction[id] = step.is<step::Reduce>() ||
                          std::ranges::any_of(step.operands, [&](StepId x) { return after_reduction[x]; });
    const bool used_within = std::ranges::any_of(usage[id].users, [&](StepId user) {
      return user == storing ? stored_axes(kernel) != kernel.kept_axes() : usage[user].along_row;
    });
    if (step.is<step::Reduce>() || (after_reduction[id] && used_within)) statistics.push_back(id);
  }
  return statistics;
}

std::vector<StepId> steps_worth_caching(const Kernel& kernel, std::optional<int> vector_axis) {
  const std::vector<Usage> usage = usage_of(kernel);
  std::vector<bool> dear(usage.size());
  std::vector<StepId> cached;
  for (StepId id = 0; id < std::ssize(usage); ++id) {
    const Step& step = kernel.steps[id];
    if (!usage[id].along_row) continue;
    dear[id] = is_costly(step) || is_slow_to_read(step, vector_axis) ||
               std::ranges::any_of(step.operands, [&](StepId operand) { return dear[operand]; });
    const bool passes_part_here = std::ranges::any_of(usage[id].users, [&](StepId user) {
      return user == storing || !usage[user].along_row || usage[user].passes != usage[id].passes;
    });
    if (dear[id] && usage[id].passes.size() > 1 && passes_part_here) {
      cached.push_back(id);
      dear[id] = false;
    }
  }
  return cached;
}

}  // namespace primfuse
