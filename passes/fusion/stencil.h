#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph.h"
#include "passes/fusion/kernel.h"

// A *stencil* is a map that reads computed values at several offsets, or through a pad. Its kernel holds each
// value's formula once, and a step::Shift for each offset. The schedule decides what to compute again, and
// what to keep in a buffer.

namespace primfuse {

/// Offsets that lie further apart share too little to be worth a buffer.
inline constexpr int64_t longest_halo = 64;

/// A stencil unrolls a reduction over windows of up to 7 x 7.
inline constexpr int64_t most_stencil_taps = 49;

/// Whether the node is a view of windows over an image of so few channels that vectors must run along its
/// rows.
bool reads_narrow_windows(const Graph& graph, NodeId id);
/// Of a reduction, if their count is a constant.
std::optional<int64_t> terms_of(const Graph& graph, const Node& reduce);

/// Whether the kernel that computes `node` should be a stencil. It stops at the nodes that are `in_memory`.
bool is_stencil(const Graph& graph, NodeId node, const std::function<bool(NodeId)>& in_memory);

/// How many copies of the first element come before the data, if the gather only repeats the edges of its
/// axis.
std::optional<int64_t> repeated_edge(const Graph& graph, const Node& gather);

/// Where the kernel's stores are at coordinate c of an axis, a step is needed from scale * c + low to
/// scale * c + low + halo.
struct Reach {
  Dim scale = 1, low = 0;
  int64_t halo = 0;

  bool operator==(const Reach&) const = default;
};
using Reaches = std::vector<Reach>;  ///< For each axis.

/// For each step. Nothing if its uses have different scales, or lie an unknown distance apart.
std::vector<std::optional<Reaches>> reaches_of(const Kernel& kernel);

/// Puts a guard around each read that a pad may take outside its tensor. `extents_of` gives that tensor's
/// extent along each axis of the kernel.
void guard_reads(Kernel& kernel, const std::function<Shape(StepId)>& extents_of);

}  // namespace primfuse
