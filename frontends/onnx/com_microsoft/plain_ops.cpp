// Ops that ONNX has since taken in, or that differ little from one of its own.

#include "decomp/operands.h"
#include "frontends/onnx/com_microsoft/families.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

Tensor expand_dims(const OnnxNode& n) {
  return call("unsqueeze", n.input(0), known_integer(n.input(1), "the axis"));
}

NodeOutputs range_by_one(const OnnxNode& n) {
  return as_standard_op(
      n, "Range", 11, {n.input(0), n.input(1), n.has_input(2) ? n.input(2) : call("ones_like", n.input(0))});
}

NodeOutputs pad_by_matrix(const OnnxNode& n) {
  return as_standard_op(n, "Pad", 11, {n.input(0), call("flatten", n.input(1), 0, -1), n.optional_input(2)});
}

Tensors unique_in_order(const OnnxNode& n) {
  const Graph::Results all = call_all("unique", n.input(0), arg("is_sorted") = false);
  return {*all[0], *all[2], *all[3]};
}

Tensor nhwc_max_pool(const OnnxNode& n) {
  return call("moveaxis", as_standard_op(n, "MaxPool", 12, {call("moveaxis", n.input(0), -1, 1)}).first(), 1,
              -1);
}

Tensor mat_mul_integer_16(const OnnxNode& n) {
  const DType sum =
      n.input(0).dtype() == DType::u16 && n.input(1).dtype() == DType::u16 ? DType::u32 : DType::i32;
  const Tensor a = as_dtype(n.input(0), sum);
  return call("matmul", a, as_dtype(n.input(1), sum));
}

Tensor cross_distances(const OnnxNode& n) {
  const Tensor a = call("unsqueeze", require_rank(n.input(0), 2, "A"), 1);
  const Tensor b = require_shape(n.input(1), {n.input(1).dim(0), a.dim(2)}, "B");
  const Tensor squares = call("sum", call("square", call("subtract", a, b)), arg("axis") = -1);
  return n.choice("metric", {"sqeuclidean", "euclidean"}, "sqeuclidean") == "euclidean"
             ? call("sqrt", squares)
             : squares;
}

/// The standard op, if the attributes that it lacks have their defaults.
Import with_defaults(const char* op, int opset, const std::map<std::string_view, int64_t>& defaults) {
  return [=](const OnnxNode& n) {
    for (const auto& [name, value] : defaults) {
      if (n.integer(name, value) != value) fail("needs {} to be {}; build the model for a CPU", name, value);
    }
    return like_standard_op(op, opset)(n);
  };
}

}  // namespace

void add_plain_op_importers(Importers& ops) {
  ops.add("CDist", since(1), inputs(2), cross_distances);
  ops.add("CausalConvWithState", since(1), inputs(2, 4),
          with_defaults("CausalConvWithState", 27, {{"ndim", 1}, {"state_window", 0}, {"channels_last", 0}}));
  ops.add("ExpandDims", since(1), inputs(2), expand_dims);
  ops.add("GatherND", since(1), inputs(2), like_standard_op("GatherND", 11));
  ops.add("GridSample", since(1), inputs(2), like_standard_op("GridSample", 16));
  ops.add("LinearAttention", since(1), inputs(3, 6),
          with_defaults("LinearAttention", 27, {{"state_window", 0}}));
  ops.add("MatMulInteger16", since(1), inputs(2), mat_mul_integer_16);
  ops.add("NhwcMaxPool", since(1), inputs(1), nhwc_max_pool);
  ops.add("Pad", since(1), inputs(2, 3), pad_by_matrix);
  ops.add("Range", since(1), inputs(2, 3), range_by_one);
  ops.add("Trilu", since(1), inputs(1, 2), like_standard_op("Trilu", 14));
  ops.add("Unique", since(1), inputs(1), unique_in_order);
}

}  // namespace primfuse
