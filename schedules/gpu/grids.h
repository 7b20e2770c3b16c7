#pragma once

#include "schedules/gpu/values.h"

/// The launches that run a version of each kind of kernel, in order.
namespace primfuse::gpu {

/// Names the device memory of scratch_bytes within a grid.
inline constexpr const char* scratch_name = "scratch";

std::vector<Grid> grids_of(const Version& version, const MapTiling& tiling, const Halide::Target& target);
std::vector<Grid> grids_of(const Version& version, const RowTiling& tiling, const Halide::Target& target);
std::vector<Grid> grids_of(const Version& version, const DotTiling& tiling, const Halide::Target& target);
std::vector<Grid> grids_of(const Version& version, const AttentionTiling& tiling,
                           const Halide::Target& target);
std::vector<Grid> grids_of(const Version& version, const UpdateTiling& tiling, const Halide::Target& target);

}  // namespace primfuse::gpu
