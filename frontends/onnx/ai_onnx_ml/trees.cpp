// Ensembles of decision trees, as their attributes list them.

#include <algorithm>
#include <cmath>
#include <set>

#include "decomp/operands.h"
#include "frontends/onnx/ai_onnx_ml/families.h"
#include "frontends/onnx/ai_onnx_ml/forest.h"

namespace primfuse {
namespace {

template <typename List>
List with_count(List list, size_t count, std::string_view name) {
  if (list.size() != count) fail("{} needs {} elements, got {}", name, count, list.size());
  return list;
}

Ints counted_integers(const OnnxNode& n, const std::string& name, size_t count) {
  return with_count(n.integers(name), count, name);
}

Ints missing_value_flags(const OnnxNode& n, size_t count) {
  const std::string name = "nodes_missing_value_tracks_true";
  return n.has(name) && !n.integers(name).empty() ? counted_integers(n, name, count) : Ints(count);
}

Forest::Test test_named(const std::string& mode) {
  constexpr std::string_view modes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
  const auto* found = std::ranges::find(modes, mode);
  if (found == std::end(modes)) fail("a node has the unknown mode {}", quoted_text(mode));
  return static_cast<Forest::Test>(found - std::begin(modes));
}

/// The older ops name a node by its tree and its id there. `kind` starts the names of the leaves' attributes.
Forest forest_by_ids(const OnnxNode& n, const std::string& kind, int64_t targets) {
  n.ignore("nodes_hitrates");
  n.ignore("nodes_hitrates_as_tensor");
  const std::vector<std::string> modes = n.texts("nodes_modes");
  const size_t count = modes.size();
  const Ints trees = counted_integers(n, "nodes_treeids", count),
             ids = counted_integers(n, "nodes_nodeids", count);
  Forest forest{.targets = targets};
  std::map<std::pair<int64_t, int64_t>, size_t> positions;
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    if (!positions.emplace(std::pair(trees[i], ids[i]), i).second)
      fail("tree {} has the node {} twice", trees[i], ids[i]);
    if (seen.insert(trees[i]).second) forest.roots.push_back(i);
  }
  const auto position = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end()) fail("tree {} has no node {}", tree, id);
    return found->second;
  };

  const Ints features = counted_integers(n, "nodes_featureids", count),
             missing = missing_value_flags(n, count);
  const Ints yes = counted_integers(n, "nodes_truenodeids", count),
             no = counted_integers(n, "nodes_falsenodeids", count);
  const std::vector<double> values = with_count(listed_reals(n, "nodes_values"), count, "nodes_values");
  for (size_t i = 0; i < count; ++i) {
    const Forest::Test test = test_named(modes[i]);
    forest.nodes.push_back(test == Forest::Test::leaf ? Forest::Node{}
                                                      : Forest::Node{test,
                                                                     features[i],
                                                                     {values[i]},
                                                                     missing[i] != 0,
                                                                     position(trees[i], yes[i]),
                                                                     position(trees[i], no[i])});
  }

  const std::vector<double> weights = listed_reals(n, kind + "_weights");
  const Ints leaf_trees = counted_integers(n, kind + "_treeids", weights.size());
  const Ints leaves = counted_integers(n, kind + "_nodeids", weights.size());
  const Ints target_ids = counted_integers(n, kind + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes[position(leaf_trees[i], leaves[i])].weights[target_ids[i]] += weights[i];
  return forest;
}

Tensor tree_input(const OnnxNode& n) {
  return feature_rows(n, n.input(0).dtype() == DType::f64 ? DType::f64 : DType::f32);
}

Tensor aggregated(const OnnxNode& n, const Forest& forest, std::string_view function) {
  const Tensor y = forest_scores(forest, tree_input(n),
                                 function == "MIN"   ? "min"
                                 : function == "MAX" ? "max"
                                                     : "sum");
  return function == "AVERAGE" ? call("divide", y, std::ssize(forest.roots)) : y;
}

Tensor with_base_values(const OnnxNode& n, Tensor scores) {
  const Tensor base = reals_tensor(n, "base_values", scores.dtype());
  return base.dim(0) == 0 ? scores : call("add", scores, call("expand", base, scores.shape()));
}

Tensor tree_ensemble_regressor(const OnnxNode& n) {
  const Tensor scores = aggregated(n, forest_by_ids(n, "target", n.integer("n_targets")),
                                   n.choice("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}, "SUM"));
  return as_dtype(transformed_scores(n, with_base_values(n, scores)), DType::f32);
}

/// Two classes may share one score, which is the second's. It is a chance if no weight is negative and
/// nothing transforms it, and otherwise a margin.
ModelValues tree_ensemble_classifier(const OnnxNode& n) {
  const ClassLabels labels(n, "classlabels_int64s");
  Forest forest = forest_by_ids(n, "class", labels.count());
  const Ints classes = n.integers("class_ids");
  if (labels.count() != 2 || std::set(classes.begin(), classes.end()).size() != 1) {
    const Tensor scores = with_base_values(n, aggregated(n, forest, "SUM"));
    return labels.outputs(scores, as_dtype(transformed_scores(n, scores), DType::f32));
  }
  forest.targets = 1;
  for (Forest::Node& node : forest.nodes) {
    if (!node.weights.empty()) node.weights = {{0, node.weights.begin()->second}};
  }
  const std::vector<double> base = listed_reals(n, "base_values");
  const Tensor score = call("add", aggregated(n, forest, "SUM"),
                            base.empty()                          ? 0
                            : base.size() == 2 && classes[0] == 1 ? base[1]
                                                                  : base[0]);
  const bool is_chance = std::ranges::min(listed_reals(n, "class_weights")) >= 0 &&
                         (!n.has("post_transform") || n.text("post_transform") != "LOGISTIC");
  const Tensor scores = is_chance ? both_chances(score) : both_sides(score);
  return labels.outputs(scores, as_dtype(transformed_scores(n, scores), DType::f32));
}

std::vector<double> tensor_attribute(const OnnxNode& n, std::string_view name) {
  return reals_of(n.array(name));
}

/// The leaves are a list of their own, which follows the nodes here. A NaN ends each set of members.
Forest forest_by_positions(const OnnxNode& n) {
  n.ignore("nodes_hitrates");
  const std::vector<double> modes = tensor_attribute(n, "nodes_modes"),
                            weights = tensor_attribute(n, "leaf_weights");
  const size_t count = modes.size();
  const auto children = [&](const std::string& side) {
    const Ints ids = counted_integers(n, "nodes_" + side + "nodeids", count);
    const Ints are_leaves = counted_integers(n, "nodes_" + side + "leafs", count);
    std::vector<size_t> positions(count);
    for (size_t i = 0; i < count; ++i) {
      if (static_cast<size_t>(ids[i]) >= (are_leaves[i] ? weights.size() : count))
        fail("node {} has no child {}", i, ids[i]);
      positions[i] = ids[i] + (are_leaves[i] ? count : 0);
    }
    return positions;
  };
  const std::vector<size_t> yes = children("true"), no = children("false");
  const Ints features = counted_integers(n, "nodes_featureids", count),
             missing = missing_value_flags(n, count);
  const std::vector<double> splits = with_count(tensor_attribute(n, "nodes_splits"), count, "nodes_splits");
  const std::vector<double> members =
      n.has("membership_values") ? tensor_attribute(n, "membership_values") : std::vector<double>{};

  const Ints roots = n.integers("tree_roots");
  Forest forest{.roots = {roots.begin(), roots.end()}, .targets = n.integer("n_targets")};
  auto member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(Forest::Test::member)))
      fail("a node has the unknown mode {}", modes[i]);
    Forest::Node node{
        static_cast<Forest::Test>(modes[i]), features[i], {splits[i]}, missing[i] != 0, yes[i], no[i]};
    if (node.test == Forest::Test::member) {
      const auto end = std::find_if(member, members.end(), [](double value) { return std::isnan(value); });
      node.values.assign(member, end);
      member = end == members.end() ? end : end + 1;
    }
    forest.nodes.push_back(std::move(node));
  }
  const Ints targets = counted_integers(n, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) forest.nodes.push_back({.weights = {{targets[i], weights[i]}}});
  return forest;
}

std::string_view numbered_choice(const OnnxNode& n, std::string_view name, int64_t fallback,
                                 std::initializer_list<std::string_view> choices) {
  const int64_t number = n.integer(name, fallback);
  if (number < 0 || number >= std::ssize(choices))
    fail("{} must be from 0 to {}, got {}", name, choices.size() - 1, number);
  return choices.begin()[number];
}

Tensor tree_ensemble_v5(const OnnxNode& n) {
  const Tensor scores =
      aggregated(n, forest_by_positions(n),
                 numbered_choice(n, "aggregate_function", 1, {"AVERAGE", "SUM", "MIN", "MAX"}));
  const std::string_view transform =
      numbered_choice(n, "post_transform", 0, {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  return as_dtype(transformed_scores(transform, scores), n.input(0).dtype());
}

}  // namespace

void add_tree_importers(Importers& ops) {
  ops.add("TreeEnsemble", since(5), inputs(1), tree_ensemble_v5);
  ops.add("TreeEnsembleClassifier", since(1), inputs(1), tree_ensemble_classifier);
  ops.add("TreeEnsembleRegressor", since(1), inputs(1), tree_ensemble_regressor);
}

}  // namespace primfuse
