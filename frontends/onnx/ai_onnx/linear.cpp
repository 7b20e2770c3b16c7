#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {
namespace {

Tensor gemm_v7(const OnnxNode& n) {
  const Tensor a = n.input(0);
  const Tensor b = n.input(1);
  if (a.rank() != 2 || b.rank() != 2) fail("needs two matrices, got {} and {}", a.type(), b.type());
  const auto oriented = [&](Tensor x, const char* flag) {
    return n.flag(flag, false) ? call("transpose", x, Ints{1, 0}) : x;
  };
  const Tensor left = oriented(as_wide(a), "transA");
  const Tensor right = oriented(as_wide(b), "transB");
  const double beta = n.real("beta", 1);
  const auto c = n.optional_input(2);
  const Tensor y = call("addmm", c ? ArgValue(*c) : 0, left, right, c ? beta : 0.0, n.real("alpha", 1));
  return as_dtype(y, a.dtype());
}

/// C's shape already tells whether it broadcasts.
Tensor gemm_v1(const OnnxNode& n) {
  n.ignore("broadcast");
  return gemm_v7(n);
}

/// From opset 29, A may have any rank but 0.
Tensor gemm_v29(const OnnxNode& n) {
  const Tensor a = n.input(0);
  if (a.rank() == 2) return gemm_v7(n);
  const Tensor b = require_rank(n.input(1), 2, "B");
  const auto scaled = [](Tensor x, double factor) { return factor == 1 ? x : call("multiply", x, factor); };
  const double beta = n.real("beta", 1);
  const auto c = n.optional_input(2);
  const Tensor wide = as_wide(a);
  Tensor y = scaled(call("matmul", wide, as_wide(b), n.flag("transA", false), n.flag("transB", false)),
                    n.real("alpha", 1));
  if (c && beta != 0) y = call("add", y, call("expand", scaled(as_wide(*c), beta), y.shape()));
  return as_dtype(y, a.dtype());
}

Tensor grouped_mat_mul_v29(const OnnxNode& n) {
  return call("grouped_matmul", n.input(0), n.input(1), n.input(2), n.optional_input(3),
              n.flag("transB", false));
}

Tensor einsum_v12(const OnnxNode& n) { return call("einsum", n.inputs(), n.text("equation")); }

}  // namespace

void add_linear_importers(Importers& ops) {
  ops.add("MatMul", since(1), inputs(2), same_as("matmul"));
  ops.add("Gemm", since(1), inputs(3), gemm_v1);
  ops.add("Gemm", since(7), inputs(2, 3), gemm_v7);
  ops.add("Gemm", since(29), inputs(2, 3), gemm_v29);
  ops.add("GroupedMatMul", since(29), inputs(3, 4), grouped_mat_mul_v29);
  ops.add("Einsum", since(12), inputs(1, any_number), einsum_v12);
  ops.add("Det", since(11), inputs(1), same_as("det"));
}

}  // namespace primfuse
