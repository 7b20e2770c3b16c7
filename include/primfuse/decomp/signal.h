#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

// The last axis of a signal or a spectrum holds each number's parts: one if it is real, and two if it is
// complex.

namespace primfuse {

/// The discrete Fourier transform of a signal that is first cut, or padded with zeros, to `samples`. The
/// inverse also divides by that length. A one-sided spectrum has only the first length / 2 + 1 bins, and its
/// inverse is real.
Tensor dft(Tensor x, std::optional<Dim> samples = {}, int axis = -2, bool inverse = false,
           bool one_sided = false);
/// Transforms a frame of `length` every `step` samples: from [batch, samples, parts] to [batch, frames, bins,
/// 2].
Tensor stft(Tensor signal, const Dim& length, int64_t step, std::optional<Tensor> window = {},
            bool one_sided = true);
/// Element i is the sum over k of weights[k] * cos(2 pi k i / period). The period is the size if `periodic`,
/// and otherwise one less.
Tensor cosine_window(Graph& graph, const Dim& size, const std::vector<double>& weights, bool periodic = true,
                     DType dtype = DType::f32);
/// The f64 matrix [length / 2 + 1, bands] of triangles that peak at 1 and are evenly spaced in mels, for a
/// DFT of `length` samples. Their corners lie on whole bins. The tensors have one element each.
Tensor mel_weights(const Dim& bands, const Dim& length, Tensor sample_rate, Tensor lowest_hertz,
                   Tensor highest_hertz);

}  // namespace primfuse
