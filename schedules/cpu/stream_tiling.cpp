#include "schedules/cpu/candidates.h"

namespace primfuse {
namespace {

/// The candidate with vectors that are wide enough to stream, if they fill whole cache lines.
std::optional<Candidate> streaming(const Kernel& kernel, Candidate candidate) {
  auto* stencil = std::get_if<StencilTiling>(&candidate.tiling);
  auto* map = stencil ? &stencil->result : std::get_if<MapTiling>(&candidate.tiling);
  auto* row = std::get_if<RowTiling>(&candidate.tiling);
  if (!candidate.vector_axis || (map ? map->transposed || map->swept : row->across || row->split_rows))
    return std::nullopt;
  const int axis = *candidate.vector_axis;
  const Dim& extent = kernel.axes[axis].extent;
  const Store& store = kernel.stores.back();
  const auto stride = store.address.strides[axis].constant();
  const Dim unrolled = map ? kernel.extent_of(map->unrolled) : 1;
  if (!stride || (*stride != 1 && unrolled != *stride)) return std::nullopt;

  const int bytes = static_cast<int>(*stride) * byte_size(kernel.buffers[store.buffer]);
  const int present = map ? map->lanes : row->layout.lanes * row->interleave;
  // More vectors side by side would not fit in the registers.
  const int most = !has_polynomials(kernel) ? 128 : row ? 4 * row->layout.lanes : present;
  const int wanted = std::min(2 * least_streamed_bytes / bytes, most);
  const int lanes = fitting_lanes(extent, std::max(present, wanted));
  if (lanes * bytes % least_streamed_bytes != 0) return std::nullopt;
  // A stencil's rows seldom start at a cache line. Streams that take turns would leave half-written lines.
  const bool has_planes =
      stencil && std::ranges::any_of(map->unrolled, [&](int axis) { return axis < *map->axis; });
  if (stencil && (has_planes || kernel.stores.size() > 1)) return std::nullopt;
  if (stencil) widen_result(kernel, *stencil, lanes);
  if (map) {
    map->lanes = lanes;
  } else {
    row->interleave = lanes / row->layout.lanes;
    row->prefetches = false;
  }
  candidate.least_extents.emplace_back(
      axis, is_dense(kernel, store.address) ? extent_to_interleave(extent, lanes) : int64_t{8} * lanes);
  candidate.streams = true;
  return candidate;
}

Dim stored_bytes(const Kernel& kernel) {
  Dim bytes;
  for (const Store& store : kernel.stores)
    bytes += kernel.extent_of(axes_of(store.address)) * byte_size(kernel.buffers[store.buffer]);
  return bytes;
}

}  // namespace

Candidates with_streaming(const Kernel& kernel, const Machine& machine, Candidates candidates) {
  // ARM's cores find out by themselves when to stream, and a general power is slower than memory.
  // What is updated in place is in the cache already.
  if (!kernel.in_place.empty()) return candidates;
  if (!machine.streams() || !machine.knobs.stream.value_or(!has_general_power(kernel))) return candidates;
  if (auto first = streaming(kernel, candidates[0])) {
    // A stencil's streaming form also fetches its input, which pays once the two no longer fit.
    const int share = kernel.kind() == KernelKind::stencil ? 2 : 1;
    if (!machine.knobs.stream)
      first->guards.push_back(stored_bytes(kernel) * share - machine.last_cache_bytes);
    candidates.insert(candidates.begin(), *first);
  }
  return candidates;
}

}  // namespace primfuse
