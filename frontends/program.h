#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "decomp/rules.h"
#include "ir/graph.h"

namespace primfuse {

/// The outputs that a library is to have, in order. None stands for all of the model's.
using OutputNames = std::vector<std::string>;

/// What a front end makes of a model.
struct Program {
  Graph graph;
  /// Holds a rule for each composite in the graph.
  Rules rules = standard_rules();
  /// The files that were read, besides the model's own.
  std::vector<std::filesystem::path> dependencies;
};

}  // namespace primfuse
