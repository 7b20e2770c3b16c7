#pragma once

#include <optional>
#include <vector>

#include "passes/rewrites/name_patterns.h"
#include "passes/rewrites/uses.h"

namespace primfuse {

/// How a carried output follows from its input.
struct CarryUpdate {
  enum class Kind : uint8_t {
    in_place,  ///< By the steps of `versions`. With none, the tensor stays as it is.
    replaced,  ///< Nothing reads the input, so the output is written over it.
    copied,
  };

  Kind kind;
  NodeId input, output;
  std::optional<int> axis;       ///< Along which the two differ in length.
  std::vector<NodeId> versions;  ///< The input, and the nodes that follow from it in place.
  Dim dropped;                   ///< The first positions of the last version, which the output leaves out.
};

/// In a branch, an empty output leaves the tensor as it is. Throws UsageError if the shapes do not allow
/// carrying.
CarryUpdate find_update(Graph& graph, const Uses& uses, const PortPair& ports, bool is_branch);

/// A dot whose second operand follows from a tensor by views, and by at most one constant factor.
struct DotReading {
  NodeId dot, source;
  std::optional<NodeId> scaling;  ///< The product, if the factor may move to the first operand.
  bool moves_last_axis = false;
};

std::vector<DotReading> find_readings(const Graph& graph, const Uses& uses);

}  // namespace primfuse
