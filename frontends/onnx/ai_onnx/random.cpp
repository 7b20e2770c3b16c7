// Random numbers. They follow the seed of the call, not that of the node.

#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

/// With an input, the result is like it.
Import drawn(const char* rule, const char* first, const char* second) {
  return [=](const OnnxNode& n) {
    n.ignore("seed");
    const std::optional<Tensor> like = n.optional_input(0);
    return call_in(n.graph(), rule, like ? like->shape() : to_shape(n.integers("shape")), n.real(first, 0),
                   n.real(second, 1), n.dtype("dtype", like ? like->dtype() : DType::f32));
  };
}

Tensor bernoulli_v15(const OnnxNode& n) {
  n.ignore("seed");
  return as_dtype(call("bernoulli", n.input(0)), n.dtype("dtype", n.input(0).dtype()));
}

/// The input holds logarithms of the chances.
Tensor multinomial_v7(const OnnxNode& n) {
  n.ignore("seed");
  const Tensor chances = call("softmax", as_wide(require_rank(n.input(0), 2, "the input")));
  return as_dtype(call("multinomial", chances, n.integer("sample_size", 1), true),
                  n.dtype("dtype", DType::i32));
}

}  // namespace

void add_random_importers(Importers& ops) {
  ops.add("RandomUniform", since(1), inputs(0), drawn("uniform", "low", "high"));
  ops.add("RandomUniformLike", since(1), inputs(1), drawn("uniform", "low", "high"));
  ops.add("RandomNormal", since(1), inputs(0), drawn("gaussian", "mean", "scale"));
  ops.add("RandomNormalLike", since(1), inputs(1), drawn("gaussian", "mean", "scale"));
  ops.add("Bernoulli", since(15), inputs(1), bernoulli_v15);
  ops.add("Multinomial", since(7), inputs(1), multinomial_v7);
}

}  // namespace primfuse
