#pragma once

#include "ir/graph.h"

// Discrete Fourier transforms. The last axis of a tensor holds each number's parts: one if it is real, and
// two if it is complex.

namespace primfuse {

struct Transform {
  Dim length;            ///< Of the signal, which is cut or padded with zeros to fit.
  bool inverse = false;  ///< Also divides by the length.
  /// The spectrum has only the first length / 2 + 1 bins, and its inverse is real.
  bool one_sided = false;
};

Tensor dft(Tensor x, int axis, const Transform& transform);

/// Transforms a frame every `step` samples: from [batch, samples, parts] to [batch, frames, bins, 2].
Tensor stft(Tensor signal, int64_t step, std::optional<Tensor> window, const Transform& transform);

}  // namespace primfuse
