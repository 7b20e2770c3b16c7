#pragma once

#include <algorithm>

#include "machine/variants.h"
#include "passes/fusion/kernel.h"

// What the schedules of all machines ask about a kernel.

namespace primfuse {

/// The range of a product of dims may be unbounded, but no loop is longer than a tensor.
inline int64_t longest(const Dim& extent) { return std::clamp<int64_t>(extent.range().high, 1, max_extent); }

inline bool any_reduced(const Kernel& kernel, const Axes& axes) {
  return std::ranges::any_of(axes, [&](int axis) { return kernel.axes[axis].reduced; });
}

std::vector<Dim> extents_of(const Kernel& kernel);
/// The points of all its loops together.
Dim elements_of(const Kernel& kernel);
/// Rough cycles for one point, in lanes of a vector.
int cost_per_element(const Kernel& kernel);
/// A cheaper kernel waits for the caches, and takes this long all the same.
inline constexpr int cost_of_moving = 8;
/// Whether the access leaves no gaps.
bool is_dense(const Kernel& kernel, const Affine& address);
/// The loads of four-byte elements that are contiguous along `dense`, and are scattered along `wanted`.
std::vector<StepId> transposed_loads(const Kernel& kernel, int wanted, int dense);
bool has_polynomials(const Kernel& kernel);
bool has_general_power(const Kernel& kernel);
bool sums_only_bytes(const Kernel& kernel);

/// The variant whose code runs the kernel where the CPU has `variant`. Few kernels gain from an extension.
const Variant& code_for(const Kernel& kernel, const Variant& variant);

}  // namespace primfuse
