#pragma once

#include <filesystem>
#include <vector>

#include "decomp/rules.h"
#include "ir/graph.h"

namespace primfuse {

/// What a front end makes of a model.
struct Program {
  Graph graph;
  /// Holds a rule for each composite in the graph.
  Rules rules = standard_rules();
  /// The files that were read, besides the model's own.
  std::vector<std::filesystem::path> dependencies;
};

}  // namespace primfuse
