#include "frontends/text/value_names.h"

#include <set>

namespace primfuse::text {

ValueNames::ValueNames(const Graph& graph, const std::vector<bool>& live) : names_(graph.size()) {
  std::set<std::string> taken;
  for (const Dim& dim : graph.free_dims()) taken.insert(dim.atom()->name);
  for (const Port& port : concatenated(graph.inputs(), graph.outputs())) {
    if (names_[port.node].empty() && taken.insert(port.name).second)
      names_[port.node] = quoted_if_needed(port.name);
  }
  while (taken.contains(unused_)) unused_ += '_';
  int count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id] || graph[id].is<Composite>()) continue;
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
