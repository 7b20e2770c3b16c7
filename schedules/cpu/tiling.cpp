// Turns the candidates for each kind of kernel into its versions.

#include "schedules/cpu/tiling.h"

#include "ir/error.h"
#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

/// A vector along a scan has so many lanes on every variant, as more would need more rounds of shuffles.
constexpr int scanned_lanes = 8;

/// For a scan or a scatter: the kept axis that is contiguous in the result.
Candidate update_candidate(const Kernel& kernel, const Machine& machine) {
  const Axes kept = kernel.kept_axes();
  const auto found = std::ranges::find_if(kept, [&](int axis) {
    return kernel.stores[0].address.strides[axis] == 1 && longest(kernel.axes[axis].extent) >= 4;
  });
  const auto axis = found == kept.end() ? std::nullopt : std::optional(*found);
  const int lanes = axis ? fitting_lanes(kernel.axes[*axis].extent, native_lanes(kernel, machine)) : 1;
  if (kernel.kind() == KernelKind::scatter) return {ScatterTiling{axis, lanes}, {}, axis};
  if (axis) return {ScanTiling{axis, lanes}, {}, axis};
  // A product of a few reals could overflow where the running one does not.
  const Step& scan = *std::ranges::find_if(kernel.steps, &Step::is<step::Scan>);
  const bool regroups = !is_real(scan.dtype) || scan.as<step::Scan>()->op != ScalarOp::multiply;
  const int along = kernel.reduced_axes()[0];
  return {ScanTiling{{}, regroups ? fitting_lanes(kernel.axes[along].extent, scanned_lanes) : 1}, {}, along};
}

Candidates candidates_for(const Kernel& kernel, const Machine& machine) {
  const Kernel dense = with_flags_set(kernel, kernel.broadcast_flags);
  switch (kernel.kind()) {
    case KernelKind::map: return with_streaming(dense, machine, map_candidates(dense, machine));
    case KernelKind::stencil: return with_streaming(dense, machine, stencil_candidates(kernel, machine));
    case KernelKind::row: return with_streaming(dense, machine, row_candidates(dense, machine));
    case KernelKind::dot: return dot_candidates(dense, machine);
    case KernelKind::scan:
    case KernelKind::scatter: return {update_candidate(dense, machine)};
    case KernelKind::sort: {
      const int along = sort_axes(kernel).along;
      const int lanes = fitting_lanes(kernel.axes[along].extent, 2 * native_lanes(kernel, machine));
      return {{SortTiling{lanes}, {{along, lanes}}, along}, {SortTiling{}}};
    }
    case KernelKind::attention: break;
  }
  unreachable("a kernel has a kind");
}

/// Appends versions until one needs no guard.
void add_versions(const Kernel& kernel, const Machine& machine, const std::vector<Dim>& given,
                  std::vector<Version>& versions) {
  for (const Candidate& candidate : candidates_for(kernel, machine)) {
    std::vector<Dim> guards = candidate.guards;
    for (const auto& [axis, least] : candidate.least_extents)
      guards.push_back(kernel.axes[axis].extent - least + 1);
    if (std::ranges::any_of(guards, [](const Dim& guard) { return provably_at_most(guard, 0); })) continue;
    std::erase_if(guards, [](const Dim& guard) { return provably_at_most(1, guard); });

    const std::vector<Dim> flags = candidate.needs_flags   ? kernel.broadcast_flags
                                   : candidate.vector_axis ? flags_along(kernel, *candidate.vector_axis)
                                                           : std::vector<Dim>{};
    if (!flags.empty()) {
      versions.push_back({concatenated(concatenated(given, guards), flags), with_flags_set(kernel, flags),
                          candidate.tiling, candidate.streams});
      if (candidate.needs_flags) continue;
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
