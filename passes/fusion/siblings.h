#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "passes/fusion/partition.h"

namespace primfuse {

/// Finds outputs that can share the loops of a map or a row kernel, and sorts that can share their keys.
class Siblings {
 public:
  Siblings(const Graph& graph, const Cuts& cuts) : graph_(graph), cuts_(cuts) {}

  /// For stored nodes, from the last to the first: the root that is to compute it, ahead of its first user.
  NodeId root_for(NodeId id, NodeId first_user);

 private:
  /// What a kernel would compute and read.
  struct Work {
    std::set<NodeId> sources;
    const Node* reduction = nullptr;  ///< The last, which decides its rows.
  };

  struct Group {
    NodeId root;
    Work work;
    int stores = 1;
  };

  /// Nothing unless it is a small map or row kernel.
  std::optional<Work> work_of(NodeId id) const;
  bool have_same_rows(const Node* a, const Node* b) const;
  bool can_join(NodeId id, const Work& work, const Group& group) const;

  const Graph& graph_;
  const Cuts& cuts_;
  std::vector<Group> groups_;
  std::map<NodeId, NodeId> last_sorts_;  ///< By their keys.
};

}  // namespace primfuse
