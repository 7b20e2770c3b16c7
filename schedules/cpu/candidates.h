#pragma once

#include "schedules/cpu/tiling.h"

// What plan_versions chooses among, and the rules that several kinds of kernel share.

namespace primfuse {

/// A tiling, the least extent that it needs of some axes, and the axis of its vectors.
struct Candidate {
  decltype(Version::tiling) tiling;
  std::vector<std::pair<int, int64_t>> least_extents;
  std::optional<int> vector_axis;
  std::vector<Dim> guards;  ///< Beyond those of `least_extents`.
  bool streams = false;
  bool needs_flags = false;  ///< It is only for where no dim is broadcast.
};
using Candidates = std::vector<Candidate>;

Candidates map_candidates(const Kernel& kernel, const Machine& machine);
/// Unlike the others, this takes the kernel with its broadcast flags.
Candidates stencil_candidates(const Kernel& kernel, const Machine& machine);
/// Keeps the length of a line. The vectors at a border are slow, so a result with borders is buffered in
/// narrow ones.
void widen_result(const Kernel& kernel, StencilTiling& tiling, int lanes);
Candidates row_candidates(const Kernel& kernel, const Machine& machine);
Candidates dot_candidates(const Kernel& kernel, const Machine& machine);
/// Where streaming can pay, puts a streaming form of the first candidate in front. For maps, stencils and
/// rows.
Candidates with_streaming(const Kernel& kernel, const Machine& machine, Candidates candidates);

/// No kernel this small waits long for a cache.
inline constexpr int64_t few_elements = 1U << 14U;
/// A shorter row spends more on the tree over its lanes than on its elements.
inline constexpr int shortest_vector_row = 16;

int native_lanes(const Kernel& kernel, const Machine& machine);
/// Narrower vectors serve an axis that is known to be short.
int fitting_lanes(const Dim& extent, int lanes);
/// The least extent at which little is lost to the overlap of the last interleaved vectors.
int64_t extent_to_interleave(const Dim& extent, int64_t width);
int vectors_to_interleave(const Kernel& kernel, const Machine& machine);
MapTiling map_tiling(const Kernel& kernel, const Machine& machine);

}  // namespace primfuse
