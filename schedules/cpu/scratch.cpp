#include "passes/fusion/dot_axes.h"
#include "runtime/kernel_abi.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {
namespace {

Dim bytes_of(const Kernel& kernel, StepId step, const Dim& elements) {
  return elements * byte_size(kernel.steps[step].dtype) + allocation_slack;
}

Dim row_scratch(const Kernel& kernel, const RowTiling& tiling) {
  const Dim row = kernel.extent_of(kernel.reduced_axes());
  Dim bytes;
  for (const StepId step : tiling.cached)
    bytes += bytes_of(kernel, step, row * tiling.tile * kernel.extent_of(tiling.unrolled));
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

Dim sort_scratch(const Kernel& kernel) {
  const SortAxes roles = sort_axes(kernel);
  const Dim& length = kernel.axes[roles.along].extent;
  const Dim entries = provably_at_most(roles.count, PF_V2_MOST_IN_HEAP) ? 0 : length * 16 + allocation_slack;
  return bytes_of(kernel, roles.key, length) + roles.count * 4 + allocation_slack + entries;
}

Dim dot_scratch(const Kernel& kernel, const DotTiling& tiling) {
  const int run = terms_per_word(tiling.multiplier);
  if (tiling.splits_depth) {
    const Dim blocks = ceil_div(kernel.extent_of(kernel.reduced_axes()), tiling.block);
    const DotAxes roles = dot_axes(kernel);
    Axes beside_rows = kernel.kept_axes();
    for (const int axis : roles.rows) std::erase(beside_rows, axis);
    return bytes_of(kernel, roles.dot, blocks * kernel.extent_of(beside_rows) * tiling.rows);
  }
  if (run == 1) {
    const Dim panel = kernel.extent_of(kernel.reduced_axes()) * tiling.columns;
    return tiling.packs ? bytes_of(kernel, dot_axes(kernel).dot, panel) : 0;
  }
  const Dim line = padded_depth(kernel, copied_row_multiple) * (4 / run);
  const Dim all_rows = line * (kernel.extent_of(tiling.joined) + tiling.rows);
  const Dim block = max(tiling.block_bytes, line * (least_rows_for_widening + tiling.rows));
  return (tiling.copy_lanes > 0 ? min(all_rows, block) + allocation_slack : 0) +
         (tiling.packs ? line * tiling.columns + allocation_slack : 0);
}

}  // namespace

Dim scratch_bytes(const Version& version) {
  const Kernel& kernel = version.kernel;
  if (const auto* row = std::get_if<RowTiling>(&version.tiling)) return row_scratch(kernel, *row);
  if (const auto* stencil = std::get_if<StencilTiling>(&version.tiling))
    return buffer_bytes(kernel, *stencil);
  if (std::holds_alternative<SortTiling>(version.tiling)) return sort_scratch(kernel);
  const auto* dot = std::get_if<DotTiling>(&version.tiling);
  return dot ? dot_scratch(kernel, *dot) : 0;
}

}  // namespace primfuse
