#include "passes/fusion/siblings.h"

#include <algorithm>
#include <ranges>

#include "passes/fusion/stencil.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

constexpr size_t most_sources = 160, most_groups_tried = 8;
constexpr int most_sibling_stores = 8;

}  // namespace

NodeId Siblings::root_for(NodeId id, NodeId first_user) {
  const bool is_alone = cuts_.alone.contains(id);
  if (graph_[id].is<Sort>()) {
    if (is_alone) return id;
    const NodeId later = last_sorts_.try_emplace(graph_[id].operands[0], id).first->second;
    return later < first_user && graph_[later].op == graph_[id].op ? later : id;
  }
  // An output that another kernel reads stays where it is, but earlier ones may still come to it.
  const bool may_move = !is_alone && first_user == graph_.size();
  const bool is_output = cuts_.reasons.contains(id) && cuts_.reasons.at(id) == is_an_output;
  const auto work = may_move || is_output ? work_of(id) : std::nullopt;
  if (!work) return id;
  for (Group& group : groups_ | std::views::reverse | std::views::take(may_move ? most_groups_tried : 0)) {
    if (!can_join(id, *work, group)) continue;
    group.work.sources.insert(work->sources.begin(), work->sources.end());
    ++group.stores;
    return group.root;
  }
  groups_.push_back({id, *work});
  return id;
}

bool Siblings::have_same_rows(const Node* a, const Node* b) const {
  if (!a || !b) return a == b;
  return a->as<Reduce>()->axes == b->as<Reduce>()->axes &&
         graph_[a->operands[0]].type.shape == graph_[b->operands[0]].type.shape;
}

bool Siblings::can_join(NodeId id, const Work& work, const Group& group) const {
  const auto is_shared = [&](NodeId source) {
    return group.work.sources.contains(source) &&
           (!graph_[source].operands.empty() || graph_[source].is<Input>()) &&
           graph_[source].type.rank() >= graph_[id].type.rank();
  };
  return graph_[group.root].type.shape == graph_[id].type.shape && group.stores < most_sibling_stores &&
         group.work.sources.size() + work.sources.size() <= most_sources &&
         have_same_rows(work.reduction, group.work.reduction) && std::ranges::any_of(work.sources, is_shared);
}

std::optional<Siblings::Work> Siblings::work_of(NodeId id) const {
  Work work;
  bool has_border = false;
  for (std::set<NodeId> pending = {id}; !pending.empty();) {
    const NodeId next = pending.extract(std::prev(pending.end())).value();
    const Node& node = graph_[next];
    if (node.facts.uniform) continue;
    work.sources.insert(next);
    if (is_given(node) || (next != id && cuts_.alone.contains(next))) continue;
    if (node.is<Reduce>()) {
      if (!work.reduction) work.reduction = &node;
      if (!have_same_rows(&node, work.reduction)) continue;  // Another kernel will store it.
    } else if (next != id && (node.is<Pad>() || repeated_edge(graph_, node))) {
      has_border = true;
    } else if (!is_pointwise(node.op) && !is_view(node.op) && !node.operands.empty()) {
      return std::nullopt;
    }
    if (work.sources.size() > most_sources || (has_border && work.reduction)) return std::nullopt;
    pending.insert(node.operands.begin(), node.operands.end());
  }
  return work;
}

}  // namespace primfuse
