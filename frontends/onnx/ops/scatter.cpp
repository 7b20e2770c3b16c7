// Ops that write at indices that are data.

#include "decomp/indexing/scatter.h"

#include "decomp/elementwise/elementwise.h"
#include "decomp/shapes/shapes.h"
#include "decomp/spatial/pooling.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"
#include "frontends/onnx/ops/window_attributes.h"

namespace primfuse {
namespace {

/// `scatter(x, updates, combine)`, with the node's reduction.
template <typename Scatter>
Tensor reduced(const OnnxNode& n, Scatter scatter) {
  const std::string name = n.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}, "none");
  if (name == "mean") {
    return scatter_mean(n.input(0), n.input(2),
                        [&](Tensor x, Tensor updates) { return scatter(x, updates, ScalarOp::add); });
  }
  std::optional<ScalarOp> combine;
  if (name == "add") combine = ScalarOp::add;
  if (name == "mul") combine = ScalarOp::multiply;
  if (name == "max") combine = ScalarOp::maximum;
  if (name == "min") combine = ScalarOp::minimum;
  return scatter(n.input(0), n.input(2), combine);
}

Tensor scatter_v9(const OnnxNode& n) {
  return scatter_elements(n.input(0), n.input(1), n.input(2), n.integer("axis", 0));
}

Tensor scatter_elements_v11(const OnnxNode& n) {
  return reduced(n, [&](Tensor x, Tensor updates, std::optional<ScalarOp> combine) {
    return scatter_elements(x, n.input(1), updates, n.integer("axis", 0), combine);
  });
}

Tensor scatter_nd_v11(const OnnxNode& n) {
  return reduced(n, [&](Tensor x, Tensor updates, std::optional<ScalarOp> combine) {
    return scatter_nd(x, n.input(1), updates, combine);
  });
}

Tensor tensor_scatter_v24(const OnnxNode& n) {
  const Tensor cache = n.input(0);
  const auto given = n.optional_input(2);
  const Tensor starts = given ? *given : full(n.graph(), {cache.dim(0)}, 0, DType::i64);
  const bool wraps = n.choice("mode", {"linear", "circular"}, "linear") == "circular";
  return scatter_runs(cache, starts, n.input(1), n.integer("axis", -2), wraps);
}

/// The indices count the elements of the result, whose shape may be given in place of the windows' own.
Tensor max_unpool_v9(const OnnxNode& n) {
  const Tensor x = n.input(0);
  const Windows windows = listed_windows(n, n.integers("kernel_shape"));
  const auto given = n.optional_input(2);
  if (!given) return max_unpool(x, n.input(1), windows);
  const Shape shape = known_dims(*given, "the output's shape");
  if (std::ssize(shape) != x.rank()) fail("the output's shape {} needs the rank of {}", shape, x.type());
  return reshape(scatter(full(n.graph(), {element_count(shape)}, 0, x.dtype()), n.input(1), x, 0), shape,
                 true);
}

}  // namespace

void add_scatter_importers(Importers& ops) {
  ops.add("Scatter", since(9), inputs(3), scatter_v9);
  ops.add("ScatterElements", since(11), inputs(3), scatter_elements_v11);
  ops.add("ScatterND", since(11), inputs(3), scatter_nd_v11);
  ops.add("TensorScatter", since(24), inputs(2, 3), tensor_scatter_v24);
  ops.add("MaxUnpool", since(9), inputs(2, 3), max_unpool_v9);
}

}  // namespace primfuse
