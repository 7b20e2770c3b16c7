#include "decomp/axes.h"
#include "decomp/elementwise/elementwise.h"
#include "decomp/rules.h"
#include "frontends/onnx/importers.h"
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
Tensor as_real(Tensor x) { return is_real(x.dtype()) ? widened(x) : cast(x, DType::f64); }

Tensor reduce_sum(Tensor x, const Reduction& reduce) { return reduce("sum", x, arg("dtype") = x.dtype()); }
Tensor reduce_prod(Tensor x, const Reduction& reduce) { return reduce("prod", x); }
Tensor reduce_mean(Tensor x, const Reduction& reduce) { return reduce("mean", x); }
Tensor reduce_max(Tensor x, const Reduction& reduce) { return reduce("max", x); }
Tensor reduce_min(Tensor x, const Reduction& reduce) { return reduce("min", x); }
Tensor reduce_l1(Tensor x, const Reduction& reduce) { return reduce_sum(call("abs", x), reduce); }
Tensor reduce_log_sum_exp(Tensor x, const Reduction& reduce) { return reduce("logsumexp", as_real(x)); }

Tensor reduce_sum_square(Tensor x, const Reduction& reduce) {
  return reduce_sum(call("square", widened(x)), reduce);
}

Tensor reduce_l2(Tensor x, const Reduction& reduce) {
  return call("sqrt", reduce_sum_square(as_real(x), reduce));
}

Tensor reduce_log_sum(Tensor x, const Reduction& reduce) {
  return call("log", reduce_sum(as_real(x), reduce));
}

Tensor reduced(const OnnxNode& n, Formula formula, std::optional<Ints> axes) {
  const Tensor x = n.input(0);
  return cast(formula(x, {std::move(axes), n.flag("keepdims", true)}), x.dtype());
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
}

}  // namespace primfuse
