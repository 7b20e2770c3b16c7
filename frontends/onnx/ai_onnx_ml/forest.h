#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace primfuse {

/// Decision trees as a model states them. Nodes may be shared.
struct Forest {
  /// In ONNX's order.
  enum class Test { at_most, below, at_least, above, equal, not_equal, member, leaf };

  struct Node {
    Test test = Test::leaf;
    int64_t feature = 0;
    std::vector<double> values;  ///< What the feature is compared with: one number, or a set's members.
    bool missing_is_true = false;
    size_t if_true = 0, if_false = 0;
    std::map<int64_t, double> weights;  ///< Of a leaf, by target.
  };

  std::vector<Node> nodes;
  std::vector<size_t> roots;
  int64_t targets = 1;
};

/// The scores [rows, targets] of x [rows, features], in its dtype. `combine` is "sum", "min" or "max". A
/// target that no reached leaf has a weight for gets 0. Throws Error for a cycle, or an index out of range.
Tensor forest_scores(const Forest& forest, Tensor x, std::string_view combine);

}  // namespace primfuse
