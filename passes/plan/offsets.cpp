#include <algorithm>

#include "passes/plan/pipeline.h"

namespace primfuse {
namespace {

/// The terms of an offset that are in the graph's dims alone, and so hold for a whole launch.
Dim fixed_part(const Dim& offset) {
  return substitute(offset, [&](const Dim& atom) {
    const bool own =
        placeholder_index(Placeholder::strip, atom) || placeholder_index(Placeholder::flag, atom);
    return own ? std::optional<Dim>(0) : std::nullopt;
  });
}

/// No address of the load or gather is below this. Nothing if no such bound is known.
std::optional<Dim> floor_of(const Kernel& kernel, const Step& step) {
  const Affine& address = *affine_of(step);
  std::vector<std::pair<Dim, Dim>> sweeps;
  for (const int axis : axes_of(address))
    sweeps.emplace_back(address.strides[axis], kernel.axes[axis].extent);
  if (const auto* gather = step.as<step::Gather>()) {
    // A gather from an empty table may still read its buffer's element 0.
    if (!provably_at_most(1, gather->extent)) return std::nullopt;
    sweeps.emplace_back(gather->stride, gather->extent);
  }
  Dim least = address.offset;
  for (const auto& [stride, extent] : sweeps) {
    if (provably_at_most(0, stride)) continue;
    if (!provably_at_most(stride, 0)) return std::nullopt;
    least += stride * (extent - 1);
  }
  const Dim fixed = fixed_part(least);
  return provably_at_most(fixed, least) ? std::optional(fixed) : std::nullopt;
}

/// 0 where the floors are not known, or cannot be compared.
Dim least_of(const std::vector<std::optional<Dim>>& floors) {
  std::optional<Dim> least;
  for (const std::optional<Dim>& floor : floors) {
    if (!floor) return 0;
    if (least && provably_at_most(*least, *floor)) continue;
    if (least && !provably_at_most(*floor, *least)) return 0;
    least = floor;
  }
  return least.value_or(0);
}

}  // namespace

std::vector<Dim> take_offsets(Kernel& kernel, int alignment) {
  std::vector<std::vector<std::optional<Dim>>> floors(kernel.buffers.size());
  for (Step& step : kernel.steps) {
    if (const int* buffer = buffer_read_by(step)) floors[*buffer].push_back(floor_of(kernel, step));
  }
  // A store's strides are those of a dense tensor, so none is negative.
  for (const Store& store : kernel.stores)
    floors[store.buffer].emplace_back(fixed_part(store.address.offset));

  std::vector<Dim> offsets;
  for (size_t buffer = 0; buffer < floors.size(); ++buffer) {
    const int unit = std::max(alignment / byte_size(kernel.buffers[buffer]), 1);
    const Dim least = least_of(floors[buffer]);
    const Dim aligned = unit == 1 ? least : floor_div(least, unit) * unit;
    offsets.push_back((least - aligned).constant() ? aligned : least);
  }
  for (Step& step : kernel.steps) {
    if (const int* buffer = buffer_read_by(step)) affine_of(step)->offset += -offsets[*buffer];
  }
  for (Store& store : kernel.stores) store.address.offset += -offsets[store.buffer];
  return offsets;
}

}  // namespace primfuse
