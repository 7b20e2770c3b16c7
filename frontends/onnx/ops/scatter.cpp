// Ops that write at indices that are data.

#include "decomp/scatter.h"

#include "decomp/elementwise.h"
#include "decomp/pooling.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"
#include "frontends/onnx/ops/window_attributes.h"

namespace primfuse {
namespace {

std::optional<ScalarOp> reduction(const OnnxNode& n) {
  const std::string name = n.choice("reduction", {"none", "add", "mul", "max", "min"}, "none");
  if (name == "add") return ScalarOp::add;
  if (name == "mul") return ScalarOp::multiply;
  if (name == "max") return ScalarOp::maximum;
  if (name == "min") return ScalarOp::minimum;
  return std::nullopt;
}

Tensor scatter_v9(const OnnxNode& n) {
  return scatter_elements(n.input(0), n.input(1), n.input(2), n.integer("axis", 0));
}

Tensor scatter_elements_v11(const OnnxNode& n) {
  return scatter_elements(n.input(0), n.input(1), n.input(2), n.integer("axis", 0), reduction(n));
}

Tensor scatter_nd_v11(const OnnxNode& n) {
  return scatter_nd(n.input(0), n.input(1), n.input(2), reduction(n));
}

Tensor tensor_scatter_v24(const OnnxNode& n) {
  const Tensor cache = n.input(0);
  const auto given = n.optional_input(2);
  const Tensor starts = given ? *given : full(n.graph(), {cache.dim(0)}, 0, DType::i64);
  const bool wraps = n.choice("mode", {"linear", "circular"}, "linear") == "circular";
  return scatter_runs(cache, starts, n.input(1), n.integer("axis", -2), wraps);
}

Tensor max_unpool_v9(const OnnxNode& n) {
  const Windows windows = listed_windows(n, n.integers("kernel_shape"));
  const Tensor y = max_unpool(n.input(0), n.input(1), windows);
  if (const auto given = n.optional_input(2)) {
    // ONNX's reference counts the indices in y and then pads it, and ONNX Runtime counts them in the given
    // shape. The text allows both, and a wrong guess would misplace every value unnoticed.
    const Shape shape = known_dims(*given, "the output's shape");
    const auto message = [&] {
      return fmt::format(
          "the output's shape {} must be the {} that the windows cover, or the indices are ambiguous", shape,
          y.shape());
    };
    if (std::ssize(shape) != y.rank()) fail("{}", message());
    for (int axis = 0; axis < y.rank(); ++axis)
      n.graph().constraints().require(Constraint::Kind::equal, shape[axis], y.dim(axis), message);
  }
  return y;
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
