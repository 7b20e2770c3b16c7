#pragma once

#include "passes/winograd/transforms.h"

namespace primfuse::winograd {

/// The transforms of reals for a tile of 6 or 8 points, by Toom and Cook's method: evaluate the taps as a
/// polynomial at 0, at pairs of opposite points and at infinity, multiply there, and interpolate.
AxisTransforms interpolating(Tile tile);

}  // namespace primfuse::winograd
