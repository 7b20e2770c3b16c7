// Ensembles of decision trees. All rows go down all trees in step, so there is no branch to mispredict.

#include <bit>

#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/ops.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

/// Deeper trees take a loop, which ends once every row is at a leaf.
constexpr int most_unrolled_levels = 12, levels_in_iteration = 6;

/// Vectors with an element for each node. A row goes on to the node `children` if x[feature] <= threshold,
/// and otherwise to the one after that. So a leaf has a threshold of NaN, and `children` just before itself.
struct TreeNodes {
  Tensor features, thresholds, children;
};

Tensor look_up(Tensor table, Tensor index) { return prim::gather_clamped(table, index, 0); }

/// One load gives both if they fit in a word.
std::pair<Tensor, Tensor> feature_and_children(const TreeNodes& nodes, Tensor node, const Dim& features) {
  const auto bits_for = [](const Dim& count) {
    return static_cast<int>(std::bit_width(static_cast<uint64_t>(count.range().high)));
  };
  const int shift = bits_for(features);
  if (shift + bits_for(nodes.children.dim(0)) > 31)
    return {look_up(nodes.features, node), look_up(nodes.children, node)};
  const Tensor both = look_up((nodes.children << shift) | nodes.features, node);
  return {both & ((1U << static_cast<unsigned>(shift)) - 1), both >> shift};
}

/// `row_starts` are offsets into the flattened x, and broadcast to `node`.
Tensor descend(Tensor x, Tensor row_starts, const TreeNodes& nodes, Tensor node, int levels) {
  for (int level = 0; level < levels; ++level) {
    const auto [feature, children] = feature_and_children(nodes, node, x.dim(1));
    const Tensor value = look_up(flatten(x, 0, 1), row_starts + feature);
    node = where(value <= look_up(nodes.thresholds, node), children, children + 1);
  }
  return node;
}

Tensor leaves_of(Tensor x, Tensor row_starts, const TreeNodes& nodes, Tensor roots, int depth) {
  if (depth <= most_unrolled_levels) return descend(x, row_starts, nodes, roots, depth);
  const Tensors start = {full(x.graph(), {}, true, DType::boolean),
                         broadcast_tensors({roots, row_starts})[0]};
  const LoopControl control{.trips = (depth - 1) / levels_in_iteration + 1, .condition = 0};
  return loop(x.graph(), control, start, {}, [&](const Iteration& at) {
    const Tensor node = descend(x, row_starts, nodes, at.carried[1], levels_in_iteration);
    return Tensors{any(look_up(nodes.children, node) + 1 != node), node};
  })[1];
}

/// For x [rows, features], roots [groups, trees] and values [nodes, width], this gives [rows, groups, width]:
/// the values of the leaves that a row reaches in a group's trees, combined. No tree is deeper than `depth`.
Tensor tree_ensemble(Tensor x, Tensor roots, Tensor features, Tensor thresholds, Tensor children,
                     Tensor values, int depth, const std::string& combine) {
  require_choice("combine", combine, {"sum", "min", "max"});
  require_rank(require_real(x), 2, "x");
  const auto indices = [](Tensor each, int rank) {
    return cast(require_rank(require_integer(each, "an index"), rank, "an index"), DType::i32);
  };
  const TreeNodes nodes{indices(features, 1), thresholds, indices(children, 1)};
  const Tensor row_starts = along_axis(arange(x.graph(), 0, x.dim(0), 1, DType::i32), 0, 3) * x.dim(1);
  const Tensor leaves = leaves_of(x, row_starts, nodes, unsqueeze(indices(roots, 2), {0}), depth);
  const Tensor reached =
      look_up(require_rank(values, 2, "the values"), broadcast_tensors({leaves, row_starts})[0]);
  return combine == "sum" ? sum(reached, {2}) : combine == "min" ? min(reached, {2}) : max(reached, {2});
}

}  // namespace

void add_tree_rules(Rules& rules) {
  rules.add("tree_ensemble", tree_ensemble, "x", "roots", "features", "thresholds", "children", "values",
            "depth", arg("combine") = "sum");
}

}  // namespace primfuse
