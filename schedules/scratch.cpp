#include "schedules/scratch.h"

#include "schedules/cpu/tiling.h"
#include "schedules/gpu/tiling.h"

namespace primfuse {

Dim scratch_bytes(const Kernel& kernel, const Machine& machine, const std::vector<Dim>& at_most) {
  const auto most_of = [&](const auto& versions) {
    Dim most;
    for (const auto& version : versions) {
      Dim bytes = scratch_bytes(version);
      // A version for other sizes could ask for far too much, so it counts only where its guards hold.
      for (const Dim& guard : version.guards) {
        if (std::ranges::none_of(at_most, [&](const Dim& size) { return mentions(guard, size); }))
          bytes *= max(min(guard, 1), 0);
      }
      most = max(most, bytes);
    }
    return most;
  };
  return machine.is_gpu() ? most_of(gpu::plan_versions(kernel, machine.knobs))
                          : most_of(plan_versions(kernel, machine));
}

}  // namespace primfuse
