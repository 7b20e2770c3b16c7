#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

/// The window whose element i is the sum over k of weights[k] * cos(2 pi k i / period).
Import cosine_window(std::vector<double> weights) {
  return [weights = std::move(weights)](const OnnxNode& n) {
    const std::vector<Dim> sizes = known_dims(n.input(0), "the size");
    if (sizes.size() != 1) fail("needs one value for the size, got {}", n.input(0).type());
    const Dim& size = sizes.front();
    n.graph().constraints().require_at_most(0, size, "the size cannot be negative, got {}", size);
    const Dim period = n.flag("periodic", true) ? size : size - 1;
    const Tensor angle = arange(n.graph(), 0, size, 1, DType::f64) * (2 * std::numbers::pi) / period;
    Tensor window = full_like(angle, weights[0]);
    for (size_t k = 1; k < weights.size(); ++k) window = window + weights[k] * cos(angle * k);
    return cast(window, n.dtype("output_datatype", DType::f32));
  };
}

}  // namespace

void add_signal_importers(Importers& ops) {
  ops.add("HannWindow", since(17), inputs(1), cosine_window({0.5, -0.5}));
  ops.add("HammingWindow", since(17), inputs(1), cosine_window({25.0 / 46, -21.0 / 46}));
  ops.add("BlackmanWindow", since(17), inputs(1), cosine_window({0.42, -0.5, 0.08}));
}

}  // namespace primfuse
