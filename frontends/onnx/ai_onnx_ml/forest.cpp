// Brings a model's trees into the tables of the rule tree_ensemble, whose only test is value <= threshold.

#include "frontends/onnx/ai_onnx_ml/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>

#include "frontends/onnx/ai_onnx_ml/families.h"

namespace primfuse {
namespace {

using Test = Forest::Test;
constexpr double endless = std::numeric_limits<double>::infinity();
constexpr double never = std::numeric_limits<double>::quiet_NaN();

/// The nodes that the roots reach, each before all that lead to it.
std::vector<size_t> children_first(const Forest& forest) {
  std::vector<int> parents(forest.nodes.size());
  const auto children_of = [&](size_t id) {
    const Forest::Node& node = forest.nodes[id];
    return node.test == Test::leaf ? std::vector<size_t>{} : std::vector{node.if_true, node.if_false};
  };
  size_t reached = 0;
  for (std::vector<size_t> pending = forest.roots; !pending.empty();) {
    const size_t id = pending.back();
    pending.pop_back();
    if (id >= parents.size()) fail("a tree needs the node {}, but there are {}", id, parents.size());
    if (parents[id]++ > 0) continue;
    ++reached;
    for (const size_t child : children_of(id)) pending.push_back(child);
  }
  std::vector<size_t> order;
  const auto arrive = [&](size_t id) {
    if (--parents[id] == 0) order.push_back(id);
  };
  std::ranges::for_each(forest.roots, arrive);
  for (size_t done = 0; done < order.size();) std::ranges::for_each(children_of(order[done++]), arrive);
  if (order.size() != reached) fail("a tree has a cycle");
  return {order.rbegin(), order.rend()};
}

class TreeTables {
 public:
  TreeTables(const Forest& forest, DType dtype)
      : forest_(forest), dtype_(dtype), entries_(forest.nodes.size()) {
    for (const size_t id : children_first(forest)) entries_[id] = entry_for(forest.nodes[id]);
  }

  Tensor scores(Tensor x, std::string_view combine) {
    x.graph().constraints().require_at_most(last_feature_ + 1, x.dim(1), "the trees need {} features, got {}",
                                            last_feature_ + 1, x.type());
    const double nothing = combine == "sum" ? 0 : combine == "min" ? endless : -endless;
    const auto serves_one_target = [&](size_t root) { return entries_[root].target != several; };
    const bool by_target = std::ranges::all_of(forest_.roots, serves_one_target);
    const Tensor roots = root_table(x.graph(), by_target);
    const int64_t width = by_target ? 1 : forest_.targets;

    Ints features, children;
    std::vector<double> thresholds, values(table_.size() * width, nothing);
    int depth = 0;
    for (const Entry& entry : table_) {
      const int64_t self = std::ssize(features);
      features.push_back(negates_ ? 2 * entry.feature + entry.negates : entry.feature);
      thresholds.push_back(entry.threshold);
      children.push_back(entry.depth == 0 ? self - 1 : entry.children);
      depth = std::max(depth, entry.depth);
      if (!entry.leaf) continue;
      for (const auto& [target, weight] : entry.leaf->weights)
        values[self * width + (by_target ? 0 : target)] = weight;
    }
    if (negates_) x = call("flatten", call("stack", Tensors{x, call("neg", x)}, 2), 1, 2);
    const auto reals = [&](const std::vector<double>& numbers, const Ints& shape) {
      return x.graph().add(Constant{vector_array(dtype_, numbers).reshaped(shape)});
    };
    const int64_t count = std::ssize(table_);
    const ArgValue::List tables = {
        integers_tensor(x.graph(), features, DType::i32), reals(thresholds, {count}),
        integers_tensor(x.graph(), children, DType::i32), reals(values, {count, width})};
    const Tensor y = call("flatten",
                          call("tree_ensemble", x, roots, tables[0], tables[1], tables[2], tables[3], depth,
                               std::string(combine)),
                          1, 2);
    return combine == "sum" ? y : call("where", call("equal", y, nothing), 0, y);
  }

 private:
  static constexpr int64_t none = -1, several = -2;

  /// A row goes on to the entry `children` if the test holds, and otherwise to the next. No test holds for
  /// NaN.
  struct Entry {
    int64_t feature = 0;
    bool negates = false;  ///< The test is on minus the feature.
    double threshold = never;
    int64_t children = 0;
    int depth = 0;          ///< The most tests from here to a leaf.
    int64_t target = none;  ///< Of the leaves below.
    const Forest::Node* leaf = nullptr;
  };

  /// Values up to `last`, and above the stretch before, lead to this entry.
  struct Stretch {
    double last;
    const Entry* entry;
  };

  static int64_t common_target(int64_t a, int64_t b) {
    return a == none || a == b ? b : b == none ? a : several;
  }

  double rounded(double value) const { return dtype_ == DType::f32 ? static_cast<float>(value) : value; }
  /// The greatest number below the value.
  double before(double value) const {
    if (value == -endless) return never;
    return dtype_ == DType::f32 ? std::nextafter(static_cast<float>(value), -INFINITY)
                                : std::nextafter(value, -endless);
  }

  Entry test_entry(int64_t feature, bool negates, double threshold, const Entry& holds, const Entry& fails) {
    negates_ = negates_ || negates;
    table_.insert(table_.end(), {holds, fails});
    return {feature,
            negates,
            threshold,
            std::ssize(table_) - 2,
            1 + std::max(holds.depth, fails.depth),
            common_target(holds.target, fails.target)};
  }

  /// NaN ends in the last stretch.
  Entry search_entry(int64_t feature, std::span<const Stretch> stretches) {
    if (stretches.size() == 1) return *stretches[0].entry;
    const size_t half = stretches.size() / 2;
    const Entry low = search_entry(feature, stretches.first(half));
    return test_entry(feature, false, stretches[half - 1].last, low,
                      search_entry(feature, stretches.subspan(half)));
  }

  Entry set_entry(const Forest::Node& node, const Entry& inside, const Entry& outside, const Entry& missing) {
    std::set<double> members;
    for (const double value : node.values) {
      if (!std::isnan(value)) members.insert(rounded(value));
    }
    std::vector<Stretch> stretches;
    for (const double member : members) {
      if (member != -endless) stretches.push_back({before(member), &outside});
      stretches.push_back({member, &inside});
    }
    stretches.push_back({endless, &outside});
    if (&missing != &outside) stretches.push_back({never, &missing});
    return search_entry(node.feature, stretches);
  }

  Entry leaf_entry(const Forest::Node& node) const {
    Entry entry{.leaf = &node};
    for (const auto& [target, weight] : node.weights) {
      if (target < 0 || target >= forest_.targets)
        fail("a leaf has the target {}, but there are {}", target, forest_.targets);
      entry.target = common_target(entry.target, target);
    }
    return entry;
  }

  Entry entry_for(const Forest::Node& node) {
    if (node.test == Test::leaf) return leaf_entry(node);
    if (node.feature < 0 || node.feature >= max_extent) fail("a node tests the feature {}", node.feature);
    last_feature_ = std::max(last_feature_, node.feature);
    const Entry &yes = entries_[node.if_true], &no = entries_[node.if_false];
    if (node.test == Test::not_equal) return set_entry(node, no, yes, yes);
    if (node.test == Test::equal || node.test == Test::member)
      return set_entry(node, yes, no, node.missing_is_true ? yes : no);

    const double value = rounded(node.values.at(0));
    const bool low_is_true = node.test == Test::at_most || node.test == Test::below;
    const bool value_is_low = node.test == Test::at_most || node.test == Test::above;
    const Entry &low = low_is_true ? yes : no, &high = low_is_true ? no : yes;
    if (node.missing_is_true != low_is_true)
      return test_entry(node.feature, false, value_is_low ? value : before(value), low, high);
    return test_entry(node.feature, true, value_is_low ? before(-value) : -value, high, low);
  }

  /// [groups, trees], with one group or one for each target. Leaves without weights fill the shorter ones.
  Tensor root_table(Graph& graph, bool by_target) {
    std::vector<Ints> groups(by_target ? forest_.targets : 1);
    for (const size_t root : forest_.roots) {
      groups[by_target ? std::max<int64_t>(entries_[root].target, 0) : 0].push_back(std::ssize(table_));
      table_.push_back(entries_[root]);
    }
    const size_t trees = std::ranges::max(groups, {}, &Ints::size).size();
    Ints roots;
    for (Ints& group : groups) {
      group.resize(trees, std::ssize(table_));
      roots.insert(roots.end(), group.begin(), group.end());
    }
    table_.emplace_back();
    return graph.add(Constant{
        vector_array(DType::i32, roots).reshaped({std::ssize(groups), static_cast<int64_t>(trees)})});
  }

  const Forest& forest_;
  DType dtype_;
  std::vector<Entry> entries_;       ///< For each of the forest's nodes.
  std::vector<Entry> table_ = {{}};  ///< The first is spare, so that no index is negative.
  int64_t last_feature_ = 0;
  bool negates_ = false;
};

}  // namespace

Tensor forest_scores(const Forest& forest, Tensor x, std::string_view combine) {
  constexpr int64_t most_targets = 100'000;
  if (forest.targets < 1 || forest.targets > most_targets)
    fail("may have 1 to {} targets, got {}", most_targets, forest.targets);
  return TreeTables(forest, x.dtype()).scores(x, combine);
}

}  // namespace primfuse
