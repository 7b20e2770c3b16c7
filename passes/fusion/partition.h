#pragma once

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ir/graph.h"
#include "machine/target_machine.h"

namespace primfuse {

inline constexpr const char* is_an_output = "it is an output";
inline constexpr const char* read_by_windows = "windows read its elements several times";

/// The nodes that must be stored, whatever the partition.
struct Cuts {
  std::map<NodeId, std::string> reasons;
  /// Those among them that need a kernel of their own, and are not a second result of a user's kernel.
  std::set<NodeId> alone;
  /// The sums over a dot's blocks that stay in its kernel.
  std::set<NodeId> block_sums;

  void store_alone(NodeId node, std::string reason) {
    reasons.try_emplace(node, std::move(reason));
    alone.insert(node);
  }
};

/// Adds the cuts that follow from the graph's structure: around dots, gathers, windows, assembled nodes and
/// costly broadcasts.
void add_structural_cuts(const Graph& graph, const TargetMachine& machine, Cuts& cuts);

/// Which kernel computes each stored node. A kernel is named by its root, the last node that it computes,
/// and kernels run in the order of their roots. Every other node is computed within its users' kernels.
struct Partition {
  struct Stored {
    NodeId root;
    std::string reason;
  };

  std::map<NodeId, Stored> stored;
  /// From a root to the other nodes that its kernel is to store. A refusal may since have moved some.
  std::multimap<NodeId, NodeId> in_passing;
  /// Those among them that the root does not need: outputs of its shape that share work with it.
  std::multimap<NodeId, NodeId> siblings;
  std::set<NodeId> roots_with_dots, roots_with_scans;  ///< Or with sorts.
  std::set<NodeId> block_sums;
  bool has_stencils = false;
};

Partition partition(const Graph& graph, const Cuts& cuts, const TargetMachine& machine);

/// Whether the driver computes the node, from operands in memory.
inline bool is_run_by_driver(const Node& node) {
  return (node.is<Sort>() && node.operands.size() == 1) || node.is<If>() || node.is<Loop>() ||
         node.is<Find>() || node.is<Draw>();
}

/// Whether the node's elements are in memory without a kernel of this graph.
inline bool is_given(const Node& node) {
  return node.is<Input>() || node.is<Constant>() || (node.is<Sort>() && is_run_by_driver(node)) ||
         node.is<Result>() || node.is<Draw>();
}

/// The node whose memory is also this one's.
NodeId beneath_reshapes(const Graph& graph, NodeId id);

/// A box within a stored tensor, and what fills it: all of a node, or one value.
struct Piece {
  std::variant<NodeId, Scalar> source;
  Shape shape;
  Dim offset;  ///< Of its first element.
};

/// Whether a kernel for each piece puts the node together: a pad, or a concat of many or unequal pieces.
/// A scatter counts too. After its piece, one more kernel updates it in place.
bool is_assembled(const Graph& graph, const Node& node);

/// Together they cover the node once. A node that is not assembled is its only piece. A scatter in place has
/// none.
std::vector<Piece> pieces_of(const Graph& graph, NodeId id);

}  // namespace primfuse
