#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/rules.h"
#include "frontends/onnx/importers.h"

namespace primfuse {
namespace {

DType stash_type(const OnnxNode& n) { return n.dtype("stash_type", DType::f32); }
double epsilon(const OnnxNode& n) { return n.real("epsilon", 1e-5F); }

/// The rules compute in f32 or wider already, so only a stash type of f64 asks for more.
Tensor stashed_input(const OnnxNode& n) {
  const Tensor x = require_real(n.input(0));
  return stash_type(n) == DType::f64 ? cast(x, DType::f64) : x;
}

Tensors layer_normalization_v17(const OnnxNode& n) {
  const Tensor x = stashed_input(n);
  const int axis = resolve_axis(n.integer("axis", -1), x.rank());
  const Graph::Results results = call_all("layer_norm", x, n.input(1), n.optional_input(2), epsilon(n), axis);
  const Tensor y = cast(*results[0], n.input(0).dtype());
  if (n.output_count() == 1) return {y};

  // The statistics keep the normalized axes, and the second is the reciprocal of the deviation.
  Shape kept = subshape(x.shape(), 0, axis);
  kept.resize(x.rank(), 1);
  const auto statistic = [&](Tensor value) {
    return cast(call("reshape", value, kept, arg("allow_zero") = true), stash_type(n));
  };
  return {y, statistic(*results[1]), statistic(call("rsqrt", call("add", *results[2], epsilon(n))))};
}

/// The result has the dtype of the scale.
Tensor rms_normalization_v23(const OnnxNode& n) {
  const Tensor scale = n.input(1);
  Tensor x = stashed_input(n);
  if (x.dtype() != scale.dtype()) x = widened(x);
  return cast(call("rms_norm", x, scale, epsilon(n), n.integer("axis", -1)), scale.dtype());
}

}  // namespace

void add_normalization_importers(Importers& ops) {
  ops.add("LayerNormalization", since(17), inputs(2, 3), layer_normalization_v17);
  ops.add("RMSNormalization", since(23), inputs(2), rms_normalization_v23);
}

}  // namespace primfuse
