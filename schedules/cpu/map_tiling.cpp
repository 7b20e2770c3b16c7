#include <algorithm>
#include <bit>

#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

constexpr int max_unrolled = 16;
/// A polynomial is one long chain, so this many vectors go through it side by side.
constexpr int interleaved_vectors = 4;
/// A kernel with more loads gains nothing from loading several vectors ahead.
constexpr int few_loads = 4;
/// Rows that lie a power of two apart share one set of L1, which holds this many lines.
constexpr int rows_in_cache_set = 8;

/// A map may read several tensors with their channels last, and store its result with them first. Then far
/// more accesses are contiguous along another axis than along the chosen one. This finds that axis.
std::optional<int> denser_axis(Kernel kernel, const MapTiling& tiling) {
  std::vector<int> contiguous(kernel.rank());
  for_each_affine(kernel, [&](const Affine& address) {
    for (const int axis : axes_of(address)) contiguous[axis] += address.strides[axis] == 1;
  });
  const auto best = static_cast<int>(std::ranges::max_element(contiguous) - contiguous.begin());
  const bool pays = kernel.kind() == KernelKind::map &&
                    contiguous[best] > 2 * std::max(contiguous[*tiling.axis], 1) &&
                    provably_at_most(shortest_vector_row, kernel.axes[best].extent) &&
                    std::ranges::count(tiling.unrolled, best) == 0;
  return pays ? std::optional(best) : std::nullopt;
}

std::optional<int> axis_to_transpose(const Kernel& kernel, const MapTiling& tiling) {
  constexpr size_t most_tiles = 4;
  if (!tiling.unrolled.empty() || tiling.lanes > panel_width) return std::nullopt;
  for (const int axis : stored_axes(kernel)) {
    const size_t loads = transposed_loads(kernel, *tiling.axis, axis).size();
    if (loads > 0 && loads <= most_tiles && longest(kernel.axes[axis].extent) >= transposed_run) return axis;
  }
  return std::nullopt;
}

/// Where the vectors run along a denser axis, each lane stores to a row of its own. This finds the rows'
/// axis.
std::optional<int> axis_of_scattered_rows(const Kernel& kernel, const MapTiling& tiling) {
  for (const int axis : reversed(stored_axes(kernel))) {
    if (axis == tiling.axis || !transposed_loads(kernel, *tiling.axis, axis).empty()) break;
    if (!std::ranges::count(tiling.unrolled, axis) && longest(kernel.axes[axis].extent) >= transposed_run)
      return axis;
  }
  return std::nullopt;
}

/// In a depthwise layer, the loads of the weights do not change along an image's row. This finds that axis.
std::optional<int> axis_to_sweep(const Kernel& kernel, const MapTiling& tiling) {
  constexpr int least_taps = 9;
  const int axis = *tiling.axis;
  if (axis == 0 || !tiling.unrolled.empty() || !kernel.axes[axis].extent.constant()) return std::nullopt;
  const auto is_weight = [&](const Step& step) {
    const auto* load = step.as<step::Load>();
    return load && load->address.strides[axis] == 1 && load->address.strides[axis - 1] == 0;
  };
  return std::ranges::count_if(kernel.steps, is_weight) >= least_taps ? std::optional(axis - 1)
                                                                      : std::nullopt;
}

/// A sweep over half of each cache line would fetch every line twice. So on AVX2 it takes two vectors of
/// channels, which leave registers for three positions.
MapTiling swept_side_by_side(const Kernel& kernel, const Machine& machine, MapTiling tiling) {
  const Dim& channels = kernel.axes[*tiling.axis].extent;
  const bool doubles = machine.is_wide_x86() && 2 * machine.vector_bytes == machine.cache_line &&
                       provably_at_most(extent_to_interleave(channels, int64_t{2} * tiling.lanes), channels);
  tiling.lanes *= doubles ? 2 : 1;
  tiling.swept_together = doubles ? 3 : interleaved_vectors;
  return tiling;
}

Candidate in_tiles(MapTiling tiling, int lanes, int along) {
  tiling.lanes = lanes;
  tiling.transposed = along;
  return {tiling, {{*tiling.axis, lanes}, {along, transposed_run}}, tiling.axis};
}

}  // namespace

/// Eight-byte types take two registers a vector, which also hides their latency.
int native_lanes(const Kernel& kernel, const Machine& machine) {
  int widest = 1;
  for (const Step& step : kernel.steps) widest = std::max(widest, std::min(byte_size(step.dtype), 4));
  return machine.vector_bytes / widest;
}

int fitting_lanes(const Dim& extent, int lanes) {
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::min<int64_t>(longest(extent), lanes))));
}

int64_t extent_to_interleave(const Dim& extent, int64_t width) {
  return exact_quotient(extent, width) ? width : 8 * width;
}

int vectors_to_interleave(const Kernel& kernel, const Machine& machine) {
  if (machine.knobs.interleave) return *machine.knobs.interleave;
  // A power works in f64, and with four of the widest vectors its steps no longer overlap.
  if (has_polynomials(kernel))
    return has_general_power(kernel) && machine.has_widest_vectors() ? 2 : interleaved_vectors;
  // A result often lies just after its operand in the heap, at the same place in a page. So several loads go
  // first.
  const bool loads_ahead = machine.stalls_on_aliased_pages() &&
                           std::ranges::count_if(kernel.steps, &Step::is<step::Load>) <= few_loads &&
                           !provably_at_most(elements_of(kernel), few_elements);
  return loads_ahead ? interleaved_vectors : machine.moves_vectors_in_pairs() ? 2 : 1;
}

/// The innermost axis that is long enough takes the vectors. Concats and the short axes within it are
/// unrolled, which turns their selects into nothing and their strided accesses into shuffles.
MapTiling map_tiling(const Kernel& kernel, const Machine& machine) {
  MapTiling tiling;
  const Axes axes = stored_axes(kernel);
  for (const Step& step : kernel.steps) {
    const auto* concat = step.as<step::Concat>();
    if (concat && std::ranges::count(axes, concat->axis) &&
        !std::ranges::count(tiling.unrolled, concat->axis)) {
      tiling.unrolled.push_back(concat->axis);
    }
  }
  for (auto axis = axes.rbegin(); axis != axes.rend() && !tiling.axis; ++axis) {
    if (std::ranges::count(tiling.unrolled, *axis)) continue;
    const Dim& extent = kernel.axes[*axis].extent;
    if (longest(extent) >= 4) {
      tiling.axis = *axis;
      tiling.lanes = fitting_lanes(extent, native_lanes(kernel, machine));
    } else if (const auto copies = (kernel.extent_of(tiling.unrolled) * extent).constant();
               copies && copies <= max_unrolled) {
      tiling.unrolled.push_back(*axis);
    }
  }
  if (const auto denser = tiling.axis ? denser_axis(kernel, tiling) : std::nullopt) {
    tiling.axis = denser;
    tiling.lanes = fitting_lanes(kernel.axes[*denser].extent, native_lanes(kernel, machine));
  }
  for (const int axis : axes) {
    if (tiling.axis && tiling.unrolled.empty() && shares_work(kernel, axis, *tiling.axis))
      tiling.unrolled = {axis};
  }
  std::ranges::sort(tiling.unrolled);
  return tiling;
}

Candidates map_candidates(const Kernel& kernel, const Machine& machine) {
  MapTiling tiling = map_tiling(kernel, machine);
  if (!tiling.axis) return {{tiling}};
  if (!kernel.in_place.empty()) return {{tiling, {}, tiling.axis}};
  if (!axis_to_transpose(kernel, tiling)) tiling.swept = axis_to_sweep(kernel, tiling);
  Candidates candidates = {{tiling, {{*tiling.axis, tiling.lanes}}, tiling.axis}, {MapTiling{}}};
  if (const auto dense = axis_to_transpose(kernel, tiling)) {
    candidates.insert(candidates.begin(), in_tiles(tiling, tiling.lanes, *dense));
  } else if (tiling.swept) {
    const MapTiling unrolled = swept_side_by_side(kernel, machine, tiling);
    candidates.insert(
        candidates.begin(),
        {unrolled, {{*tiling.axis, unrolled.lanes}, {*tiling.swept, unrolled.swept_together}}, tiling.axis});
  } else if (const auto rows = axis_of_scattered_rows(kernel, tiling)) {
    candidates.insert(candidates.begin(), in_tiles(tiling, std::min(tiling.lanes, rows_in_cache_set), *rows));
  } else if (const int vectors = vectors_to_interleave(kernel, machine);
             vectors > 1 && tiling.unrolled.empty()) {
    MapTiling wide = tiling;
    wide.lanes *= vectors;
    const int64_t least = extent_to_interleave(kernel.axes[*tiling.axis].extent, wide.lanes);
    candidates.insert(candidates.begin(), {wide, {{*tiling.axis, least}}, tiling.axis});
  }
  return candidates;
}

}  // namespace primfuse
