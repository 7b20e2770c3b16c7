// Turns the candidates for each kind of kernel into its versions.

#include "schedules/cpu/tiling.h"

#include "ir/error.h"
#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

Candidates update_candidates(const Kernel& kernel, const Machine& machine) {
  for (const int axis : kernel.kept_axes()) {
    const Dim& extent = kernel.axes[axis].extent;
    if (kernel.stores[0].address.strides[axis] != 1 || longest(extent) < 4) continue;
    return {{UpdateTiling{axis, fitting_lanes(extent, native_lanes(kernel, machine))}, {}, axis}};
  }
  return {{UpdateTiling{}}};
}

Candidates candidates_for(const Kernel& kernel, const Machine& machine) {
  switch (kernel.kind()) {
    case KernelKind::map: return with_streaming(kernel, machine, map_candidates(kernel, machine));
    case KernelKind::row: return with_streaming(kernel, machine, row_candidates(kernel, machine));
    case KernelKind::dot: return dot_candidates(kernel, machine);
    case KernelKind::scan:
    case KernelKind::scatter: return update_candidates(kernel, machine);
    case KernelKind::attention: break;
  }
  unreachable("a kernel has a kind");
}

/// Appends versions until one needs no guard.
void add_versions(const Kernel& kernel, const Machine& machine, const std::vector<Dim>& given,
                  std::vector<Version>& versions) {
  for (const Candidate& candidate : candidates_for(with_flags_set(kernel, kernel.broadcast_flags), machine)) {
    std::vector<Dim> guards = candidate.guards;
    for (const auto& [axis, least] : candidate.least_extents)
      guards.push_back(kernel.axes[axis].extent - least + 1);
    if (std::ranges::any_of(guards, [](const Dim& guard) { return provably_at_most(guard, 0); })) continue;
    std::erase_if(guards, [](const Dim& guard) { return provably_at_most(1, guard); });

    const std::vector<Dim> flags =
        candidate.vector_axis ? flags_along(kernel, *candidate.vector_axis) : std::vector<Dim>{};
    if (!flags.empty()) {
      versions.push_back({concatenated(concatenated(given, guards), flags), with_flags_set(kernel, flags),
                          candidate.tiling, candidate.streams});
    }
    versions.push_back({concatenated(given, guards), kernel, candidate.tiling, candidate.streams});
    if (guards.empty()) return;
  }
  unreachable("a kernel's last version takes every size");
}

}  // namespace

std::vector<Version> plan_versions(const Kernel& kernel, const Machine& machine) {
  std::vector<Dim> not_empty;
  for (const int axis : stored_axes(kernel)) {
    if (!provably_at_most(1, kernel.axes[axis].extent)) not_empty.push_back(kernel.axes[axis].extent);
  }
  if (const auto* scatter = kernel.steps[kernel.stores[0].step].as<step::Scatter>())
    not_empty.push_back(scatter->extent);
  std::vector<Version> versions;
  if (std::ranges::count(not_empty, 0) == 0) add_versions(kernel, machine, not_empty, versions);

  // Where the rows are empty, their statistics are still to be stored.
  Kernel statistics = kernel;
  std::erase_if(statistics.stores,
                [&](const Store& store) { return axes_of(store.address) != kernel.kept_axes(); });
  if (!statistics.stores.empty() && statistics.stores != kernel.stores &&
      !provably_at_most(1, kernel.extent_of(kernel.reduced_axes()))) {
    versions.push_back(plan_versions(statistics, machine).back());
  }
  return versions;
}

}  // namespace primfuse
