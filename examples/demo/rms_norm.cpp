// A kernel from the C++ builder. It is spelled out, and still fuses into one row kernel.
#include "primfuse/builder.h"

void primfuse::build_graph(Graph& graph) {
  const Dim rows = graph.dim("rows");
  const Dim cols = graph.dim("cols");
  const Tensor x = graph.input("x", {DType::f32, {rows, cols}});
  const Tensor scale = graph.input("scale", {DType::f32, {cols}});
  graph.output("y", x * rsqrt(mean(x * x, {-1}, keep_dims) + 1e-5) * scale);
}
