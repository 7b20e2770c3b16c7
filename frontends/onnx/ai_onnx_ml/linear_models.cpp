// Linear models and support vector machines.

#include <algorithm>

#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx_ml/families.h"

namespace primfuse {
namespace {

/// An attribute as a matrix of so many rows.
Tensor matrix_attribute(const OnnxNode& n, const std::string& name, int64_t rows) {
  const Array flat = vector_array(DType::f32, n.reals(name));
  if (rows < 1 || flat.size() % rows != 0) fail("{} needs {} rows, got {} numbers", name, rows, flat.size());
  return n.graph().add(Constant{flat.reshaped({rows, flat.size() / rows})});
}

Tensor times_rows(Tensor x, Tensor rows) { return call("matmul", x, rows, false, true); }

Tensor linear_scores(const OnnxNode& n, int64_t count) {
  const Tensor x = feature_rows(n);
  const Tensor y = times_rows(x, matrix_attribute(n, "coefficients", count));
  return n.has("intercepts")
             ? call("add", y, require_shape(reals_tensor(n, "intercepts"), {count}, "the intercepts"))
             : y;
}

Tensor linear_regressor(const OnnxNode& n) {
  return transformed_scores(n, linear_scores(n, n.integer("targets", 1)));
}

ModelValues linear_classifier(const OnnxNode& n) {
  n.ignore("multi_class");
  const ClassLabels labels(n, "classlabels_ints");
  const Tensor scores =
      linear_scores(n, n.has("intercepts") ? std::ssize(n.reals("intercepts")) : labels.count());
  if (scores.dim(1) != 1 || labels.count() != 2) return labels.outputs(scores, transformed_scores(n, scores));
  const bool is_plain = !n.has("post_transform") || n.text("post_transform") == "NONE";
  return labels.outputs(both_sides(scores),
                        is_plain ? both_chances(scores) : transformed_scores(n, both_sides(scores)));
}

/// Between each row of the input and each of the vectors.
Tensor kernel_values(const OnnxNode& n, Tensor vectors) {
  const std::string kind = n.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}, "LINEAR");
  std::vector<double> parameters = listed_reals(n, "kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  const Tensor x = feature_rows(n);
  if (kind == "RBF") {
    require_shape(x, {x.dim(0), vectors.dim(1)}, "the input");
    const Tensor squares = call("square", call("subtract", call("unsqueeze", x, 1), vectors));
    return call("exp", call("scale", call("sum", squares, arg("axis") = 2), -gamma));
  }
  if (kind == "LINEAR") return times_rows(x, vectors);
  const Tensor shifted = call("scale", times_rows(x, vectors), gamma, offset);
  return kind == "POLY" ? call("pow", shifted, degree) : call("tanh", shifted);
}

Tensor svm_regressor(const OnnxNode& n) {
  const int64_t count = n.integer("n_supports", 0);
  for (const char* name : {"support_vectors", "kernel_type", "kernel_params"}) n.ignore(name);
  const Tensor x =
      count > 0 ? kernel_values(n, matrix_attribute(n, "support_vectors", count)) : feature_rows(n);
  const Tensor product = times_rows(x, matrix_attribute(n, "coefficients", 1));
  const Tensor y = call("add", product, require_shape(reals_tensor(n, "rho"), {1}, "rho"));
  if (!n.flag("one_class", false)) return transformed_scores(n, y);
  n.ignore("post_transform");
  return call("where", call("greater_than", y, 0), call("ones_like", y), -1);
}

/// An SVM decides between each two classes i < j. A positive decision is for i.
class ClassPairs {
 public:
  ClassPairs(Graph& graph, int64_t classes) : graph_(graph), classes_(classes) {}

  /// [rows, pairs], from the sums [rows, classes, classes - 1] of each class's vectors against the others.
  Tensor decisions(Tensor sums) const {
    Ints first, second;
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) {
        first.push_back(i * (classes_ - 1) + j - 1);
        second.push_back(j * (classes_ - 1) + i);
      }
    }
    const Tensor flat = call("flatten", sums, 1, 2);
    const Tensor of_first = call("gather", flat, integers_tensor(graph_, first), 1);
    return call("add", of_first, call("gather", flat, integers_tensor(graph_, second), 1));
  }

  /// [rows, i, j]: the share of i against j, from that of each pair's first class.
  Tensor wins(Tensor shares) const {
    const int64_t pairs = classes_ * (classes_ - 1) / 2;
    Ints source(classes_ * classes_, 2 * pairs);
    for (int64_t i = 0, pair = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j, ++pair) {
        source[i * classes_ + j] = pair;
        source[j * classes_ + i] = pairs + pair;
      }
    }
    const Tensor all =
        call("pad", call("concat", Tensors{shares, call("subtract", 1, shares)}, 1), Shape{0, 0, 0, 1});
    return call("gather", all, as_shape(integers_tensor(graph_, source), {classes_, classes_}), 1);
  }

 private:
  Graph& graph_;
  int64_t classes_;
};

/// Platt's scaling, within the limits that LIBSVM keeps.
Tensor pair_chances(const OnnxNode& n, Tensor decisions) {
  const Tensor scaled = call("multiply", decisions, reals_tensor(n, "prob_a"));
  return call("clip", call("sigmoid", call("neg", call("add", scaled, reals_tensor(n, "prob_b")))), 1e-7,
              1 - 1e-7);
}

ModelValues svm_classifier(const OnnxNode& n) {
  const ClassLabels labels(n, "classlabels_ints");
  const Ints counts = n.optional_integers("vectors_per_class").value_or(Ints{});
  for (const char* name : {"support_vectors", "kernel_type", "kernel_params", "prob_a", "prob_b"})
    n.ignore(name);
  if (counts.empty()) {
    const Tensor product = times_rows(feature_rows(n), matrix_attribute(n, "coefficients", labels.count()));
    const Tensor scores = call("add", product, reals_tensor(n, "rho"));
    return labels.outputs(scores, transformed_scores(n, scores));
  }
  const int64_t classes = labels.count();
  const Tensor rho = require_shape(reals_tensor(n, "rho"), {classes * (classes - 1) / 2}, "rho");
  if (std::ssize(counts) != classes)
    fail("needs vectors for each of {} classes, got {} counts", classes, counts.size());
  const Tensor coefficients = matrix_attribute(n, "coefficients", classes - 1);
  const Tensor kernels =
      kernel_values(n, matrix_attribute(n, "support_vectors", *coefficients.dim(1).constant()));
  const Graph::Results by_class = call_all("split", kernels, counts, 1),
                       weights = call_all("split", coefficients, counts, 1);
  Tensors sums;
  for (size_t i = 0; i < by_class.size(); ++i) sums.push_back(times_rows(*by_class[i], *weights[i]));
  const ClassPairs pairs(n.graph(), classes);
  const Tensor decisions = call("add", pairs.decisions(call("stack", sums, 1)), rho);
  const Tensor votes =
      call("sum", pairs.wins(as_dtype(call("greater_than", decisions, 0), DType::f32)), arg("axis") = 2);
  const Tensor scores = !listed_reals(n, "prob_a").empty()
                            ? call("couple_pairwise", pairs.wins(pair_chances(n, decisions)))
                        : classes == 2 ? both_sides(decisions)
                                       : decisions;
  return labels.outputs(votes, transformed_scores(n, scores));
}

}  // namespace

void add_linear_model_importers(Importers& ops) {
  ops.add("LinearClassifier", since(1), inputs(1), linear_classifier);
  ops.add("LinearRegressor", since(1), inputs(1), linear_regressor);
  ops.add("SVMClassifier", since(1), inputs(1), svm_classifier);
  ops.add("SVMRegressor", since(1), inputs(1), svm_regressor);
}

}  // namespace primfuse
