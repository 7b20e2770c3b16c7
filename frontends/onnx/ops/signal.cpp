#include <numbers>

#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/shapes.h"
#include "decomp/signal/fourier.h"
#include "decomp/signal/mel.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

/// The window whose element i is the sum over k of weights[k] * cos(2 pi k i / period).
Import cosine_window(std::vector<double> weights) {
  return [weights = std::move(weights)](const OnnxNode& n) {
    const Dim size = known_dim(n.input(0), "the size");
    n.graph().constraints().require_at_most(0, size, "the size cannot be negative, got {}", size);
    const Dim period = n.flag("periodic", true) ? size : size - 1;
    const Tensor angle = arange(n.graph(), 0, size, 1, DType::f64) * (2 * std::numbers::pi) / period;
    Tensor window = full_like(angle, weights[0]);
    for (size_t k = 1; k < weights.size(); ++k) window = window + weights[k] * cos(angle * k);
    return cast(window, n.dtype("output_datatype", DType::f32));
  };
}

Tensors hamming_window_v29(const OnnxNode& n) {
  return cosine_window({n.real("alpha", 0.54F), -n.real("beta", 0.46F)})(n).tensors;
}

Tensor dft_along(const OnnxNode& n, int64_t listed_axis) {
  const Tensor x = n.input(0);
  const int axis = resolve_axis(listed_axis, x.rank());
  const bool inverse = n.flag("inverse", false);
  const bool one_sided = n.flag("onesided", false);
  const auto given = n.optional_input(1);
  const Dim length = given                  ? known_dim(*given, "the length")
                     : inverse && one_sided ? 2 * (x.dim(axis) - 1)
                                            : x.dim(axis);
  return dft(x, axis, {length, inverse, one_sided});
}

Tensor dft_v17(const OnnxNode& n) { return dft_along(n, n.integer("axis", 1)); }

Tensor dft_v20(const OnnxNode& n) {
  const auto axis = n.optional_input(2);
  return dft_along(n, axis ? known_integer(*axis, "the axis") : -2);
}

Tensor stft_v17(const OnnxNode& n) {
  // PyTorch's exporters leave out the last axis of a real signal.
  const Tensor signal = n.input(0).rank() == 2 ? unsqueeze(n.input(0), {2}) : n.input(0);
  const auto window = n.optional_input(2);
  const auto given = n.optional_input(3);
  const Dim length = given ? known_dim(*given, "the frame length") : window ? window->dim(0) : signal.dim(1);
  return stft(signal, known_integer(n.input(1), "the frame step"), window,
              {.length = length, .one_sided = n.flag("onesided", true)});
}

Tensor mel_weight_matrix_v17(const OnnxNode& n) {
  const MelBands bands{known_dim(n.input(0), "the number of bands"), n.input(3), n.input(4)};
  return cast(mel_weights(bands, known_dim(n.input(1), "the length"), n.input(2)),
              n.dtype("output_datatype", DType::f32));
}

}  // namespace

void add_signal_importers(Importers& ops) {
  ops.add("HannWindow", since(17), inputs(1), cosine_window({0.5, -0.5}));
  ops.add("HammingWindow", since(17), inputs(1), cosine_window({25.0 / 46, -21.0 / 46}));
  ops.add("HammingWindow", since(29), inputs(1), hamming_window_v29);
  ops.add("BlackmanWindow", since(17), inputs(1), cosine_window({0.42, -0.5, 0.08}));
  ops.add("DFT", since(17), inputs(1, 2), dft_v17);
  ops.add("DFT", since(20), inputs(1, 3), dft_v20);
  ops.add("STFT", since(17), inputs(2, 4), stft_v17);
  ops.add("MelWeightMatrix", since(17), inputs(5), mel_weight_matrix_v17);
}

}  // namespace primfuse
