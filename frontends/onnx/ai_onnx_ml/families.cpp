#include "frontends/onnx/ai_onnx_ml/families.h"

#include <numbers>

#include "decomp/operands.h"

namespace primfuse {
namespace {

/// With Winitzki's approximation of the inverse of erf, which ONNX Runtime has too.
Tensor probit(Tensor chance) {
  constexpr double a = 0.147;
  const Tensor x = call("scale", chance, 2, -1);
  const Tensor logarithm = call("log", call("multiply", call("subtract", 1, x), call("add", 1, x)));
  const Tensor middle = call("scale", logarithm, 0.5, 2 / (std::numbers::pi * a));
  const Tensor root = call("sqrt", call("subtract", call("square", middle), call("divide", logarithm, a)));
  return call("multiply", call("sign", x), call("sqrt", call("scale", call("subtract", root, middle), 2)));
}

/// A score of 0 stays 0.
Tensor softmax_without_zeros(Tensor scores) {
  const Tensor counts = call("greater_than", call("abs", scores), 1e-7);
  return call("where", counts, call("softmax", call("where", counts, scores, Scalar::lowest(scores.dtype()))),
              0);
}

}  // namespace

Importers ai_onnx_ml_importers() {
  Importers ops;
  for (const auto add : {add_feature_importers, add_linear_model_importers, add_tree_importers}) add(ops);
  return ops;
}

std::vector<double> reals_of(const Array& array) {
  std::vector<double> values(array.size());
  for (int64_t i = 0; i < array.size(); ++i) values[i] = array.at(i).as_real();
  return values;
}

std::vector<double> listed_reals(const OnnxNode& n, const std::string& name) {
  if (n.has(name + "_as_tensor")) return reals_of(n.array(name + "_as_tensor"));
  return n.has(name) ? n.reals(name) : std::vector<double>{};
}

Tensor reals_tensor(const OnnxNode& n, const std::string& name, DType dtype) {
  return n.graph().add(Constant{vector_array(dtype, listed_reals(n, name))});
}

Tensor integers_tensor(Graph& graph, const Ints& values, DType dtype) {
  return graph.add(Constant{vector_array(dtype, values)});
}

Tensor feature_rows(const OnnxNode& n, DType dtype) {
  const Tensor x = as_dtype(n.input(0), dtype);
  return require_rank(x.rank() == 1 ? call("unsqueeze", x, 0) : x, 2, "the input");
}

Tensor transformed_scores(const OnnxNode& n, Tensor scores) {
  const std::string kind =
      n.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}, "NONE");
  return transformed_scores(kind, scores);
}

Tensor transformed_scores(std::string_view kind, Tensor scores) {
  if (kind == "PROBIT") return probit(scores);
  if (kind == "LOGISTIC") return call("sigmoid", scores);
  if (kind == "SOFTMAX_ZERO") return softmax_without_zeros(scores);
  return kind == "SOFTMAX" ? call("softmax", scores) : scores;
}

ClassLabels::ClassLabels(const OnnxNode& n, std::string_view integers_name)
    : integers_(n.optional_integers(integers_name)),
      count_(integers_ ? std::ssize(*integers_) : std::ssize(n.texts("classlabels_strings"))) {}

ModelValues ClassLabels::outputs(Tensor ranking, Tensor reported) const {
  require_shape(ranking, {ranking.dim(0), count_}, "the scores of the classes");
  if (!integers_) return {NoValue{}, reported};
  return {call("gather", integers_tensor(ranking.graph(), *integers_), call("argmax", ranking, 1)), reported};
}

Tensor both_sides(Tensor score) { return call("concat", Tensors{call("neg", score), score}, 1); }
Tensor both_chances(Tensor chance) { return call("concat", Tensors{call("subtract", 1, chance), chance}, 1); }

}  // namespace primfuse
