#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "ir/found_dims.h"

namespace primfuse {

/// The node whose elements a view shows. Any other node gives itself.
inline NodeId beneath_views(const Graph& graph, NodeId id) {
  while (is_view(graph[id].op)) id = graph[id].operands[0];
  return id;
}

inline bool is_in_place(const Node& node) { return node.is<Scatter>() && node.as<Scatter>()->in_place; }

/// Who uses each node of a graph. Nodes that no output needs do not count.
class Uses {
 public:
  explicit Uses(const Graph& graph) : users_(graph.size()) {
    for (const Port& port : graph.outputs()) outputs_.insert(port.node);
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      if (defines_dims(graph, id)) outputs_.insert(id);
      if (!is_live(id)) continue;
      for (const NodeId operand : graph[id].operands) users_[operand].push_back(id);
    }
  }

  bool is_output(NodeId id) const { return outputs_.contains(id); }
  bool is_live(NodeId id) const { return is_output(id) || !users_[id].empty(); }
  /// Nothing if the node is an output, or is used more than once.
  std::optional<NodeId> only_user(NodeId id) const {
    return users_[id].size() == 1 && !is_output(id) ? std::optional(users_[id][0]) : std::nullopt;
  }

  /// Whether the node is a constant, perhaps reshaped or transposed, that one user has to itself. A rewrite
  /// of any other would store it twice.
  bool is_own_constant(const Graph& graph, NodeId id) const {
    while (only_user(id) && (graph[id].is<Reshape>() || graph[id].is<Transpose>()))
      id = graph[id].operands[0];
    return only_user(id) && graph[id].is<Constant>();
  }

  /// What a node may be in a dot's epilogue.
  struct Role {
    bool joins;
    bool may_be_last;
    bool must_be_last;
  };
  /// `alone` says that all uses of the dot pass through the node.
  using RoleOf = std::function<Role(NodeId node, bool alone)>;

  /// A dot and the nodes that follow it, such as its bias and activation, in order. Only the last has users
  /// outside the list. No node goes to two epilogues, so where two dots meet, the first to ask gets the rest.
  std::vector<NodeId> take_epilogue(NodeId dot, const RoleOf& role_of) {
    std::vector<NodeId> nodes;
    size_t count = 1;
    for (std::set<NodeId> pending = {dot}; !pending.empty();) {
      const NodeId id = pending.extract(pending.begin()).value();
      const Role role = role_of(id, pending.empty());
      if (id != dot && (!role.joins || taken_.contains(id))) break;
      nodes.push_back(id);
      if (pending.empty() && role.may_be_last) count = nodes.size();
      if (role.must_be_last) break;
      pending.insert(users_[id].begin(), users_[id].end());
    }
    nodes.resize(count);
    taken_.insert(nodes.begin(), nodes.end());
    return nodes;
  }

 private:
  std::vector<std::vector<NodeId>> users_;
  std::set<NodeId> outputs_, taken_;
};

}  // namespace primfuse
