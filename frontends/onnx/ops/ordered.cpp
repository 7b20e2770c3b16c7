// Ops that go along an axis in order, or put it in order.

#include "decomp/reductions/scans.h"
#include "decomp/reductions/sorting.h"
#include "decomp/rules.h"
#include "frontends/onnx/importers.h"
#include "frontends/onnx/known_values.h"

namespace primfuse {
namespace {

template <Tensor (*Scan)(Tensor, int64_t, bool, bool)>
Tensor running(const OnnxNode& n) {
  return Scan(n.input(0), known_integer(n.input(1), "the axis"), n.flag("exclusive", false),
              n.flag("reverse", false));
}

Tensor log_cum_sum_exp_v29(const OnnxNode& n) {
  return call("logcumsumexp", n.input(0), n.integer("axis", 0));
}

Tensors best(const OnnxNode& n, const Dim& k) {
  n.ignore("sorted");  // Where any order is allowed, so is the sorted one.
  const auto [values, indices] = topk(n.input(0), k, n.integer("axis", -1), n.flag("largest", true));
  return {values, indices};
}

Tensors top_k_v1(const OnnxNode& n) { return best(n, n.integer("k")); }
Tensors top_k_v10(const OnnxNode& n) { return best(n, known_dim(n.input(1), "k")); }

}  // namespace

void add_ordered_importers(Importers& ops) {
  ops.add("CumSum", since(11), inputs(2), running<cumsum>);
  ops.add("CumProd", since(26), inputs(2), running<cumprod>);
  ops.add("LogCumSumExp", since(29), inputs(1), log_cum_sum_exp_v29);
  ops.add("TopK", since(1), inputs(1), top_k_v1);
  ops.add("TopK", since(10), inputs(2), top_k_v10);
}

}  // namespace primfuse
