#include "schedules/cpu/scratch.h"

#include <algorithm>

#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/tiling.h"
#include "schedules/gpu/tiling.h"

namespace primfuse {
namespace {

/// Covers the rounding of an allocation, and the padding that Halide may add to it.
constexpr int64_t slack = 256;

Dim bytes_of(const Kernel& kernel, StepId step, const Dim& elements) {
  return elements * byte_size(kernel.steps[step].dtype) + slack;
}

Dim scratch(const Kernel& /*kernel*/, const MapTiling& /*tiling*/) { return 0; }

Dim scratch(const Kernel& /*kernel*/, const UpdateTiling& /*tiling*/) { return 0; }

Dim scratch(const Kernel& kernel, const RowTiling& tiling) {
  const Dim row = kernel.extent_of(kernel.reduced_axes());
  Dim bytes;
  for (const StepId step : tiling.cached) bytes += bytes_of(kernel, step, row * tiling.tile);
  if (!tiling.split_rows) return bytes;

  const ReductionLayout& layout = tiling.layout;
  const Dim rows = kernel.extent_of(kernel.kept_axes());
  Axes others = kernel.reduced_axes();
  std::erase(others, tiling.first_reduced);
  const Dim blocks =
      ceil_div(kernel.axes[tiling.first_reduced].extent, layout.block) * kernel.extent_of(others);
  for (const StepId step : tiling.statistics) {
    bytes += bytes_of(kernel, step, rows);
    if (kernel.steps[step].is<step::Reduce>())
      bytes += bytes_of(kernel, step, rows * blocks * layout.lanes * layout.vectors);
  }
  return bytes;
}

Dim scratch(const Kernel& kernel, const DotTiling& tiling) {
  return tiling.packs
             ? bytes_of(kernel, dot_axes(kernel).b, kernel.extent_of(kernel.reduced_axes()) * tiling.columns)
             : 0;
}

}  // namespace

Dim scratch_bytes(const Kernel& kernel, const Machine& machine, const std::vector<Dim>& at_most) {
  Dim most;
  const auto include = [&](Dim bytes, const std::vector<Dim>& guards) {
    // A version for other sizes could ask for far too much.
    for (const Dim& guard : guards) {
      if (std::ranges::none_of(at_most, [&](const Dim& size) { return mentions(guard, size); }))
        bytes *= max(min(guard, 1), 0);
    }
    most = max(most, bytes);
  };
  if (machine.is_gpu()) {
    for (const gpu::Version& version : gpu::plan_versions(kernel, machine.knobs))
      include(gpu::scratch_bytes(version), version.guards);
    return most;
  }
  for (const Version& version : plan_versions(kernel, machine)) {
    include(std::visit([&](const auto& tiling) { return scratch(version.kernel, tiling); }, version.tiling),
            version.guards);
  }
  return most;
}

}  // namespace primfuse
