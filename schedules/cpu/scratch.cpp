#include "passes/fusion/dot_axes.h"
#include "schedules/cpu/tiling.h"

namespace primfuse {
namespace {

/// Covers the rounding of an allocation, and the padding that Halide may add to it.
constexpr int64_t slack = 256;

Dim bytes_of(const Kernel& kernel, StepId step, const Dim& elements) {
  return elements * byte_size(kernel.steps[step].dtype) + slack;
}

Dim row_scratch(const Kernel& kernel, const RowTiling& tiling) {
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

Dim dot_scratch(const Kernel& kernel, const DotTiling& tiling) {
  const int run = terms_per_word(tiling.multiplier);
  if (run == 1) {
    const Dim panel = kernel.extent_of(kernel.reduced_axes()) * tiling.columns;
    return tiling.packs ? bytes_of(kernel, dot_axes(kernel).dot, panel) : 0;
  }
  const Dim line = padded_depth(kernel, copied_row_multiple) * (4 / run);
  const Dim all_rows = line * (kernel.extent_of(tiling.joined) + tiling.rows);
  const Dim block = max(tiling.block_bytes, line * (least_rows_for_widening + tiling.rows));
  return (tiling.copy_lanes > 0 ? min(all_rows, block) + slack : 0) +
         (tiling.packs ? line * tiling.columns + slack : 0);
}

}  // namespace

Dim scratch_bytes(const Version& version) {
  const Kernel& kernel = version.kernel;
  if (const auto* row = std::get_if<RowTiling>(&version.tiling)) return row_scratch(kernel, *row);
  const auto* dot = std::get_if<DotTiling>(&version.tiling);
  return dot ? dot_scratch(kernel, *dot) : 0;
}

}  // namespace primfuse
