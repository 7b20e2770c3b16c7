#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

Import window_of(std::vector<double> weights) {
  return [weights = std::move(weights)](const OnnxNode& n) {
    return call_in(n.graph(), "cosine_window", dim_in(n.input(0), "the size"), weights,
                   n.flag("periodic", true), n.dtype("output_datatype", DType::f32));
  };
}

Tensor hamming_window_v29(const OnnxNode& n) {
  return window_of({n.real("alpha", 0.54F), -n.real("beta", 0.46F)})(n).first();
}

Tensor dft_along(const OnnxNode& n, int64_t axis) {
  const auto length = n.optional_input(1);
  return call("dft", n.input(0), length ? ArgValue(dim_in(*length, "the length")) : ArgValue(), axis,
              n.flag("inverse", false), n.flag("onesided", false));
}

Tensor dft_v17(const OnnxNode& n) { return dft_along(n, n.integer("axis", 1)); }

Tensor dft_v20(const OnnxNode& n) {
  const auto axis = n.optional_input(2);
  return dft_along(n, axis ? known_integer(*axis, "the axis") : -2);
}

Tensor stft_v17(const OnnxNode& n) {
  // PyTorch's exporters leave out the last axis of a real signal.
  const Tensor signal = n.input(0).rank() == 2 ? call("unsqueeze", n.input(0), 2) : n.input(0);
  const auto window = n.optional_input(2);
  const auto given = n.optional_input(3);
  const Dim length = given ? dim_in(*given, "the frame length") : window ? window->dim(0) : signal.dim(1);
  return call("stft", signal, length, known_integer(n.input(1), "the frame step"), window,
              n.flag("onesided", true));
}

Tensor mel_weight_matrix_v17(const OnnxNode& n) {
  const Dim bands = dim_in(n.input(0), "the number of bands");
  const Tensor weights =
      call("mel_weights", bands, dim_in(n.input(1), "the length"), n.input(2), n.input(3), n.input(4));
  return as_dtype(weights, n.dtype("output_datatype", DType::f32));
}

}  // namespace

void add_signal_importers(Importers& ops) {
  ops.add("HannWindow", since(17), inputs(1), window_of({0.5, -0.5}));
  ops.add("HammingWindow", since(17), inputs(1), window_of({25.0 / 46, -21.0 / 46}));
  ops.add("HammingWindow", since(29), inputs(1), hamming_window_v29);
  ops.add("BlackmanWindow", since(17), inputs(1), window_of({0.42, -0.5, 0.08}));
  ops.add("DFT", since(17), inputs(1, 2), dft_v17);
  ops.add("DFT", since(20), inputs(1, 3), dft_v20);
  ops.add("STFT", since(17), inputs(2, 4), stft_v17);
  ops.add("MelWeightMatrix", since(17), inputs(5), mel_weight_matrix_v17);
}

}  // namespace primfuse
