#include "decomp/axes.h"
#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/saturating.h"

namespace primfuse {
namespace {

/// Applies a reducing rule as one node asks.
struct Reduction {
  std::optional<Ints> axes;  ///< An empty list means all axes, and no list means none.
  bool keep_dims;

  template <typename... Extra>
  Tensor operator()(const char* rule, Tensor x, const Extra&... extra) const {
    return axes ? call(rule, x, *axes, arg("keepdim") = keep_dims, extra...) : x;
  }
};

using Formula = Tensor (*)(Tensor x, const Reduction& reduce);

/// Integers too may go through a root or a logarithm.
Tensor as_real(Tensor x) { return is_real(x.dtype()) ? as_wide(x) : as_dtype(x, DType::f64); }

Tensor reduce_sum(Tensor x, const Reduction& reduce) { return reduce("sum", x, arg("dtype") = x.dtype()); }
Tensor reduce_prod(Tensor x, const Reduction& reduce) { return reduce("prod", x); }
Tensor reduce_mean(Tensor x, const Reduction& reduce) { return reduce("mean", x); }
Tensor reduce_max(Tensor x, const Reduction& reduce) { return reduce("max", x); }
Tensor reduce_min(Tensor x, const Reduction& reduce) { return reduce("min", x); }
Tensor reduce_l1(Tensor x, const Reduction& reduce) { return reduce_sum(call("abs", x), reduce); }
Tensor reduce_log_sum_exp(Tensor x, const Reduction& reduce) { return reduce("logsumexp", as_real(x)); }

Tensor reduce_sum_square(Tensor x, const Reduction& reduce) {
  return reduce_sum(call("square", as_wide(x)), reduce);
}

Tensor reduce_l2(Tensor x, const Reduction& reduce) {
  return reduce.axes ? call("frobenius_norm", as_real(x), *reduce.axes, reduce.keep_dims)
                     : call("abs", as_real(x));
}

Tensor reduce_log_sum(Tensor x, const Reduction& reduce) {
  return call("log", reduce_sum(as_real(x), reduce));
}

Tensor reduced(const OnnxNode& n, Formula formula, std::optional<Ints> axes) {
  const Tensor x = n.input(0);
  return as_dtype(formula(x, {std::move(axes), n.flag("keepdims", true)}), x.dtype());
}

/// The axes are an attribute at first, and an input from the opset `axes_as_input` on.
void add_reduction(Importers& ops, const char* op, Formula formula, Since axes_as_input = since(18)) {
  ops.add(op, since(1), inputs(1), [formula](const OnnxNode& n) {
    return reduced(n, formula, n.optional_integers("axes").value_or(Ints{}));
  });
  ops.add(op, axes_as_input, inputs(1, 2), [formula](const OnnxNode& n) {
    const Ints axes = known_integers(n.optional_input(1), "the axes").value_or(Ints{});
    const bool over_none = n.flag("noop_with_empty_axes", false) && axes.empty();
    return reduced(n, formula, over_none ? std::nullopt : std::optional(axes));
  });
}

Import arg_extreme_v1(const char* rule) {
  return [rule](const OnnxNode& n) {
    const Tensor x = n.input(0);
    const int axis = resolve_axis(n.integer("axis", 0), x.rank());
    const Arg keepdim = arg("keepdim") = n.flag("keepdims", true);
    if (!n.flag("select_last_index", false)) return call(rule, x, axis, keepdim);
    const Tensor reversed = call("slice", x, Ints{axis}, Ints{-1}, Ints{saturating::lowest}, Ints{-1});
    return call("subtract", x.dim(axis) - 1, call(rule, reversed, axis, keepdim));
  };
}

Import running(const char* rule) {
  return [rule](const OnnxNode& n) {
    return call(rule, n.input(0), known_integer(n.input(1), "the axis"),
                arg("exclusive") = n.flag("exclusive", false), arg("reverse") = n.flag("reverse", false));
  };
}

Tensor log_cum_sum_exp_v29(const OnnxNode& n) {
  return call("logcumsumexp", n.input(0), n.integer("axis", 0));
}

Graph::Results best(const OnnxNode& n, const Dim& k) {
  n.ignore("sorted");  // Where any order is allowed, so is the sorted one.
  return call_all("topk", n.input(0), k, n.integer("axis", -1), n.flag("largest", true));
}

Graph::Results top_k_v1(const OnnxNode& n) { return best(n, n.integer("k")); }
Graph::Results top_k_v10(const OnnxNode& n) { return best(n, dim_in(n.input(1), "k")); }

Tensor loss_of(const OnnxNode& n, Tensor log_probabilities) {
  const ArgValue ignored = n.has("ignore_index") ? ArgValue(n.integer("ignore_index")) : ArgValue();
  return call("nll_loss", log_probabilities, n.input(1), n.optional_input(2), ignored,
              n.choice("reduction", {"none", "sum", "mean"}, "mean"));
}

Tensor negative_log_likelihood_loss_v12(const OnnxNode& n) { return loss_of(n, n.input(0)); }

Tensors softmax_cross_entropy_loss_v12(const OnnxNode& n) {
  const Tensor scores = n.input(0);
  const Tensor log_probabilities = call("log_softmax", as_wide(scores), 1);
  return {as_dtype(loss_of(n, log_probabilities), scores.dtype()),
          as_dtype(log_probabilities, scores.dtype())};
}

}  // namespace

void add_reduction_importers(Importers& ops) {
  add_reduction(ops, "ReduceSum", reduce_sum, since(13));
  add_reduction(ops, "ReduceProd", reduce_prod);
  add_reduction(ops, "ReduceMean", reduce_mean);
  add_reduction(ops, "ReduceMax", reduce_max);
  add_reduction(ops, "ReduceMin", reduce_min);
  add_reduction(ops, "ReduceL1", reduce_l1);
  add_reduction(ops, "ReduceL2", reduce_l2);
  add_reduction(ops, "ReduceSumSquare", reduce_sum_square);
  add_reduction(ops, "ReduceLogSum", reduce_log_sum);
  add_reduction(ops, "ReduceLogSumExp", reduce_log_sum_exp);
  ops.add("ArgMax", since(1), inputs(1), arg_extreme_v1("argmax"));
  ops.add("ArgMin", since(1), inputs(1), arg_extreme_v1("argmin"));
  ops.add("CumSum", since(11), inputs(2), running("cumsum"));
  ops.add("CumProd", since(26), inputs(2), running("cumprod"));
  ops.add("LogCumSumExp", since(29), inputs(1), log_cum_sum_exp_v29);
  ops.add("TopK", since(1), inputs(1), top_k_v1);
  ops.add("TopK", since(10), inputs(2), top_k_v10);
  ops.add("NegativeLogLikelihoodLoss", since(12), inputs(2, 3), negative_log_likelihood_loss_v12);
  ops.add("SoftmaxCrossEntropyLoss", since(12), inputs(2, 3), softmax_cross_entropy_loss_v12);
}

}  // namespace primfuse
