#pragma once

#include "frontends/onnx/importers.h"

// The ops of classical machine learning, in a part for each file of this folder, and what the parts share.

namespace primfuse {

void add_feature_importers(Importers& ops);
void add_linear_model_importers(Importers& ops);
void add_tree_importers(Importers& ops);

std::vector<double> reals_of(const Array& array);
/// An attribute of reals, which may instead be the tensor `name_as_tensor`. Empty if it is missing.
std::vector<double> listed_reals(const OnnxNode& n, const std::string& name);
/// The same as a constant.
Tensor reals_tensor(const OnnxNode& n, const std::string& name, DType dtype = DType::f32);
Tensor integers_tensor(Graph& graph, const Ints& values, DType dtype = DType::i64);

/// Input 0 as reals [rows, features]. A vector is one row.
Tensor feature_rows(const OnnxNode& n, DType dtype = DType::f32);

/// Applies the node's post_transform to scores [rows, classes].
Tensor transformed_scores(const OnnxNode& n, Tensor scores);
Tensor transformed_scores(std::string_view kind, Tensor scores);

/// A classifier's classes. Strings have no tensor, so a model with them gives only its scores.
class ClassLabels {
 public:
  ClassLabels(const OnnxNode& n, std::string_view integers_name);

  int64_t count() const { return count_; }
  /// The label of each row's best class, and then `reported`.
  ModelValues outputs(Tensor ranking, Tensor reported) const;

 private:
  std::optional<Ints> integers_;
  int64_t count_;
};

/// The scores [-s, s] of two classes, from the column s.
Tensor both_sides(Tensor score);
/// The chances [1 - p, p].
Tensor both_chances(Tensor chance);

}  // namespace primfuse
