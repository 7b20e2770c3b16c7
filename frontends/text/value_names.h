#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace primfuse::text {

/// The names that printed text gives a graph's values. A port's value has the port's name where no dim or
/// other value has it; the rest are numbered in order.
class ValueNames {
 public:
  ValueNames(const Graph& graph, const std::vector<bool>& live);
  /// For a region, whose last inputs are the values `captured` from the graph that `outer` names.
  ValueNames(const Graph& region, const ValueNames& outer, std::span<const NodeId> captured);

  /// Quoted if need be.
  const std::string& operator[](NodeId id) const { return names_[id]; }
  /// For a result that nothing uses.
  const std::string& unused() const { return unused_; }
  /// `x`, or `x as v3` where the value has another name.
  std::string port(const Port& port) const;

 private:
  /// What a graph shares with its regions, so that no name hides another.
  struct Numbering {
    std::set<std::string> taken;
    int count = 0;
  };

  void number_the_rest(const Graph& graph, const std::vector<bool>& live);

  std::shared_ptr<Numbering> numbering_ = std::make_shared<Numbering>();
  std::vector<std::string> names_;
  std::string unused_ = "_";
};

}  // namespace primfuse::text
