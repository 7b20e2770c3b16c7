#include "aot/driver/workspace.h"

#include <set>

#include "aot/tuning.h"
#include "ir/saturating.h"
#include "runtime/driver_abi.h"
#include "schedules/kernel_traits.h"
#include "schedules/scratch.h"

namespace primfuse {
namespace {

using Needs = std::set<Dim, DimOrder>;

/// A dim over the kernel's sizes, in terms of the caller's dims.
Dim at_launch(const Dim& dim, const Kernel& kernel, const Launch& launch) {
  return substitute(dim, [&](const Dim& atom) -> std::optional<Dim> {
    const auto found = std::ranges::find(kernel.sizes, atom);
    if (found == kernel.sizes.end()) return std::nullopt;
    return launch.sizes[found - kernel.sizes.begin()];
  });
}

void add_gpu_sorts(const statement::Block& block, Needs& needs) {
  for (const statement::Any& next : block.statements) {
    if (const auto* sort = std::get_if<statement::Sort>(&next.action))
      needs.insert(sort->rows * sort->length * 8);
    if (const auto* loop = std::get_if<statement::Loop>(&next.action)) add_gpu_sorts(loop->body, needs);
    if (const auto* branches = std::get_if<statement::If>(&next.action)) {
      add_gpu_sorts(branches->then, needs);
      add_gpu_sorts(branches->otherwise, needs);
    }
  }
}

/// With room to align it.
int64_t most_of(const Dim& bytes) {
  return saturating::add(std::max<int64_t>(bytes.range().high, 0), PF_V2_ALIGNMENT);
}

}  // namespace

std::vector<Dim> scratch_needs(const Plan& plan, const CompileOptions& options) {
  Needs needs;
  if (is_gpu(options.target)) add_gpu_sorts(plan.body, needs);
  std::map<std::pair<int, bool>, Needs> of_kernels;
  for (const Launch& launch : plan.launches) {
    const Kernel& kernel = plan.kernels[launch.kernel];
    std::vector<Dim> varying;
    for (const auto& [size, variable] : launch.strip_variables) varying.push_back(kernel.sizes[size]);
    Needs& own = of_kernels[{launch.kernel, varying.empty()}];
    for (const Variant* variant :
         own.empty() || !varying.empty() ? variants_of(options.target) : Variants{}) {
      const ScheduleChoice* tuned = tuned_choice(options.tuning, kernel, *variant);
      own.insert(
          scratch_bytes(kernel, {code_for(kernel, *variant), tuned ? tuned->knobs : Knobs{}}, varying));
    }
    const Dim links = launch.chain ? plan.chains[*launch.chain].link_offsets.back() : 0;
    for (const Dim& bytes : own) needs.insert(links + at_launch(bytes, kernel, launch));
  }
  needs.erase(0);
  return {needs.begin(), needs.end()};
}

std::optional<WorkspaceBound> workspace_bound(const Plan& plan, const CompileOptions& options) {
  WorkspaceBound bound{};
  for (const Slot& slot : plan.slots) bound.shared = saturating::add(bound.shared, most_of(slot.most_bytes));
  for (const Dim& bytes : scratch_needs(plan, options))
    bound.per_thread = std::max(bound.per_thread, most_of(bound_at_entry(bytes).value_or(0)));
  bound.shared = saturating::add(bound.shared, PF_V2_ALIGNMENT);
  const bool bounded =
      std::ranges::all_of(plan.dims, [](const Dim& dim) { return dim.range().high < max_extent; });
  const int64_t limit = bounded && options.target != Target::wasm32 ? int64_t{1ULL << 44U} : max_extent;
  return bound.shared < limit && bound.per_thread < limit ? std::optional(bound) : std::nullopt;
}

}  // namespace primfuse
