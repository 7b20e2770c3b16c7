// Ops whose results are as long as the data decides.

#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

/// As in ONNX Runtime, a scalar counts as a vector.
Tensor non_zero_v9(const OnnxNode& n) {
  const Tensor x = n.input(0);
  return call("transpose", call("nonzero", x.rank() == 0 ? as_shape(x, {1}) : x), Ints{1, 0});
}

Tensor compress_v9(const OnnxNode& n) {
  return call("compress", n.input(0), n.input(1), n.has("axis") ? ArgValue(n.integer("axis")) : ArgValue());
}

Graph::Results unique_v11(const OnnxNode& n) {
  return call_all("unique", n.input(0), n.has("axis") ? Ints{n.integer("axis")} : Ints{}, DType::i64,
                  n.flag("sorted", true));
}

Tensor non_max_suppression_v10(const OnnxNode& n) {
  const auto or_zero = [&](int position, DType dtype) {
    return n.has_input(position) ? n.input(position) : call_in(n.graph(), "full", Shape{}, 0, dtype);
  };
  const Tensor most = or_zero(2, DType::i64);
  return call("non_max_suppression", n.input(0), n.input(1), most, or_zero(3, DType::f32),
              n.optional_input(4), n.flag("center_point_box", false));
}

}  // namespace

void add_selection_importers(Importers& ops) {
  ops.add("NonZero", since(9), inputs(1), non_zero_v9);
  ops.add("Compress", since(9), inputs(2), compress_v9);
  ops.add("Unique", since(11), inputs(1), unique_v11);
  ops.add("NonMaxSuppression", since(10), inputs(2, 5), non_max_suppression_v10);
}

}  // namespace primfuse
