#include "frontends/text/value_names.h"

#include "ir/found_dims.h"
#include "ir/regions.h"

namespace primfuse::text {

ValueNames::ValueNames(const Graph& graph, const std::vector<bool>& live) : names_(graph.size()) {
  std::set<std::string>& taken = numbering_->taken;
  for (const Dim& dim : graph.free_dims()) taken.insert(dim.atom()->name);
  for (const AtomPtr& dim : found_dims_of(graph)) taken.insert(dim->name);
  for (const Port& port : concatenated(graph.inputs(), graph.outputs())) {
    if (names_[port.node].empty() && taken.insert(port.name).second)
      names_[port.node] = quoted_if_needed(port.name);
  }
  while (taken.contains(unused_)) unused_ += '_';
  number_the_rest(graph, live);
}

ValueNames::ValueNames(const Graph& region, const ValueNames& outer, std::span<const NodeId> captured)
    : numbering_(outer.numbering_), names_(region.size()), unused_(outer.unused_) {
  const auto inputs = std::span(region.inputs()).last(captured.size());
  for (size_t i = 0; i < captured.size(); ++i) names_[inputs[i].node] = outer[captured[i]];
  number_the_rest(region, live_nodes(region));
}

void ValueNames::number_the_rest(const Graph& graph, const std::vector<bool>& live) {
  auto& [taken, count] = *numbering_;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id] || graph[id].is<Composite>() || graph[id].is<Find>() || !regions_of(graph[id].op).empty())
      continue;
    while (names_[id].empty()) {
      std::string numbered = fmt::format("v{}", count++);
      if (!taken.contains(numbered)) names_[id] = std::move(numbered);
    }
  }
}

std::string ValueNames::port(const Port& port) const {
  const std::string label = quoted_if_needed(port.name);
  return label == names_[port.node] ? label : fmt::format("{} as {}", label, names_[port.node]);
}

}  // namespace primfuse::text
