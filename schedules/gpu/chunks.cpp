#include "schedules/gpu/chunks.h"

#include <algorithm>
#include <utility>

#include "schedules/kernel_traits.h"

namespace primfuse::gpu {
namespace {

constexpr int most_elements = 48;

/// False if a size is known to be no multiple. The sizes that are open become checks of the version.
bool require_multiples(Chunks& chunks, std::vector<Dim> sizes, int of) {
  std::erase_if(sizes, [&](const Dim& size) { return exact_quotient(size, of).has_value(); });
  if (std::ranges::any_of(sizes, [](const Dim& size) { return size.constant().has_value(); })) return false;
  for (const Dim& size : sizes) chunks.multiples.push_back({size, of});
  return true;
}

/// Whether the chunk lies in one piece at this address, or does so for each coordinate of `within`.
bool is_dense(const Kernel& kernel, const Chunks& chunks, const Affine& address) {
  if (address.strides[*chunks.axis] == 1) return true;
  Dim stride = 1;
  for (const int axis : reversed(chunks.within)) {
    if (address.strides[axis] != stride) return false;
    stride *= kernel.axes[axis].extent;
  }
  return address.strides[*chunks.axis] == stride;
}

bool require_aligned(const Kernel& kernel, Chunks& chunks, Affine address, DType dtype) {
  if (!is_dense(kernel, chunks, address)) return false;
  const int at_once = chunks.at_once(address, dtype);
  if (std::exchange(address.strides[*chunks.axis], address.offset) != 1) {
    for (const int axis : chunks.within) address.strides[axis] = 0;
  }
  return require_multiples(chunks, address.strides, at_once);
}

}  // namespace

bool is_contiguous(const Step& step, int axis) {
  const auto* load = step.as<step::Load>();
  if (load && load->panels) return load->panels->axis == axis;
  return (load || step.is<step::Gather>()) && affine_of(step)->strides[axis] == 1;
}

std::optional<Chunks> wide_chunks(const Kernel& kernel, int axis, const Axes& within, bool for_epilogue) {
  Chunks chunks{axis, most_lanes, within};
  // The fewest lanes that fill a 16-byte access of some tensor. Broadcast ones are in cache, and do not
  // count.
  bool has_wide_elements = false;
  const auto fit = [&](const Affine& address, DType dtype) {
    if (!is_dense(kernel, chunks, address)) return;
    const auto bytes = static_cast<int>(*address.strides[axis].constant()) * byte_size(dtype);
    chunks.lanes = std::min(chunks.lanes, widest_access / std::gcd(bytes, widest_access));
    has_wide_elements = has_wide_elements || byte_size(dtype) > 4;
  };
  std::vector<StepId> loads;
  for (StepId id = 0; id < std::ssize(kernel.steps); ++id) {
    const Step& step = kernel.steps[id];
    if (!step.is<step::Load>() && !step.is<step::Gather>()) continue;
    const Axes axes = axes_of(*affine_of(step));
    if (for_epilogue && any_reduced(kernel, axes)) continue;
    if (step.is<step::Load>() && !step.as<step::Load>()->panels && byte_size(step.dtype) <= 4)
      loads.push_back(id);
    if (axes.size() > 1 || kernel.rank() == 1) fit(*affine_of(step), step.dtype);
  }
  for (const Store& store : kernel.stores) fit(store.address, kernel.buffers[store.buffer]);
  while (chunks.lanes > 1 && !provably_at_most(kernel.extent_of(within) * chunks.lanes, most_elements))
    chunks.lanes /= 2;
  if (has_wide_elements || counts_pieces(kernel, axis) ||
      !require_multiples(chunks, {kernel.axes[axis].extent}, chunks.lanes))
    return std::nullopt;

  for (const StepId id : loads) {
    if (require_aligned(kernel, chunks, *affine_of(kernel.steps[id]), kernel.steps[id].dtype))
      chunks.wide_loads.insert(id);
  }
  for (int i = 0; i < std::ssize(kernel.stores); ++i) {
    const Store& store = kernel.stores[i];
    if (require_aligned(kernel, chunks, store.address, kernel.buffers[store.buffer])) {
      chunks.wide_stores.insert(i);
    } else if (store.address.strides[axis] != 0) {
      return std::nullopt;
    }
  }
  return chunks.is_wide() ? std::optional(chunks) : std::nullopt;
}

bool is_copied(const Step& operand) {
  const auto* load = operand.as<step::Load>();
  return load && !(load->panels && load->panels->words);
}

Chunks staged_chunks(const Kernel& kernel, StepId operand, const Axes& lines, int depth, bool wanted) {
  const Step& step = kernel.steps[operand];
  // Eight neighbours fill a word of 4-bit codes, and a wide access of halves.
  if (!is_copied(step))
    return {depth, static_cast<int>(std::gcd(kernel.axes[depth].extent.constant().value_or(1), most_lanes))};
  const step::Load& load = *step.as<step::Load>();
  const bool along_lines = !lines.empty() && is_contiguous(step, lines.back()) && byte_size(step.dtype) > 1;
  const int axis = along_lines ? lines.back() : depth;
  Chunks wide{.axis = axis, .lanes = widest_access / byte_size(step.dtype), .wide_loads = {operand}};
  // A packed operand is padded, and no caller has a say in its alignment.
  if (load.panels) {
    const bool is_whole = lines.size() == 1 || exact_quotient(kernel.axes[axis].extent, wide.lanes);
    const auto keeps_alignment = [&](const Dim& stride) {
      return exact_quotient(stride, wide.lanes).has_value();
    };
    return {axis, along_lines && is_whole && std::ranges::all_of(load.address.strides, keeps_alignment)
                      ? wide.lanes
                      : 1};
  }
  const bool fits = wanted && require_multiples(wide, {kernel.axes[axis].extent}, wide.lanes) &&
                    require_aligned(kernel, wide, load.address, step.dtype);
  return fits ? wide : Chunks{axis};
}

}  // namespace primfuse::gpu
