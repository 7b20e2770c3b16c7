#pragma once

#include "ir/graph.h"

namespace primfuse {

struct MelBands {
  Dim count;
  Tensor lowest_hertz, highest_hertz;  ///< Of one element each.
};

/// The f64 matrix [length / 2 + 1, bands] of triangles that peak at 1 and are evenly spaced in mels, for a
/// DFT of `length` samples. Their corners lie on whole bins.
Tensor mel_weights(const MelBands& bands, const Dim& length, Tensor sample_rate);

}  // namespace primfuse
