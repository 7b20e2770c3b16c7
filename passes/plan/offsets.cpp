#include "passes/plan/offsets.h"

#include <algorithm>

#include "passes/plan/chains.h"

namespace primfuse {
namespace {

struct Access {
  Affine* address;
  /// No address of the access is below it. Nothing if none such is known.
  std::optional<Dim> floor;
};

/// The terms of an offset that hold for a whole launch, and are in the graph's dims alone.
Dim fixed_part(const Kernel& kernel, const Dim& offset) {
  return substitute(offset, [&](const Dim& atom) -> std::optional<Dim> {
    const bool own = strip_variable_of(atom) || std::ranges::count(kernel.broadcast_flags, atom) != 0;
    return own ? std::optional<Dim>(0) : std::nullopt;
  });
}

/// Of a load, or of a gather if there is one.
std::optional<Dim> floor_of(const Kernel& kernel, const Affine& address, const step::Gather* gather) {
  std::vector<std::pair<Dim, Dim>> sweeps;
  for (const int axis : axes_of(address))
    sweeps.emplace_back(address.strides[axis], kernel.axes[axis].extent);
  if (gather) {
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
  const Dim fixed = fixed_part(kernel, least);
  return provably_at_most(fixed, least) ? std::optional(fixed) : std::nullopt;
}

std::vector<std::vector<Access>> accesses_by_buffer(Kernel& kernel) {
  std::vector<std::vector<Access>> accesses(kernel.buffers.size());
  for (Step& step : kernel.steps) {
    const auto* load = step.as<step::Load>();
    const auto* gather = step.as<step::Gather>();
    if (!load && !gather) continue;
    Affine* address = affine_of(step);
    accesses[load ? load->buffer : gather->buffer].push_back({address, floor_of(kernel, *address, gather)});
  }
  // A store's strides are those of a dense tensor, so none is negative.
  for (Store& store : kernel.stores)
    accesses[store.buffer].push_back({&store.address, fixed_part(kernel, store.address.offset)});
  return accesses;
}

/// 0 where the floors are not known, or cannot be compared.
Dim least_floor(const std::vector<Access>& accesses) {
  std::optional<Dim> least;
  for (const auto& [address, floor] : accesses) {
    if (!floor) return 0;
    if (least && provably_at_most(*least, *floor)) continue;
    if (least && !provably_at_most(*floor, *least)) return 0;
    least = floor;
  }
  return least.value_or(0);
}

}  // namespace

std::vector<Dim> take_offsets(Kernel& kernel, int alignment) {
  std::vector<Dim> offsets;
  for (const std::vector<Access>& accesses : accesses_by_buffer(kernel)) {
    const int unit = std::max(alignment / byte_size(kernel.buffers[offsets.size()]), 1);
    const Dim least = least_floor(accesses);
    const Dim aligned = unit == 1 ? least : floor_div(least, unit) * unit;
    offsets.push_back((least - aligned).constant() ? aligned : least);
    for (const Access& access : accesses) access.address->offset += -offsets.back();
  }
  return offsets;
}

}  // namespace primfuse
