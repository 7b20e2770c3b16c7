#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "decomp/rules.h"
#include "ir/graph.h"

namespace primfuse {

/// The outputs that a library is to have, in order. None stands for all of the model's.
using OutputNames = std::vector<std::string>;

struct LoadOptions {
  Bindings bindings;
  OutputNames outputs;
  /// The standard rules, with any of the user's own added.
  Rules rules = standard_rules();
  /// For the inputs that declare no rank.
  std::map<std::string, int> ranks;
  /// Asked for such an input if `ranks` lacks it.
  std::function<std::optional<int>(const std::string& input)> rank_of_given_input;
};

/// The rule of that name if it is the user's own, and otherwise null. An imported op of its name uses it.
const Rule* users_rule(const Rules& rules, std::string_view name);

/// Where `name` is among a model's outputs. Throws UsageError if it is not.
size_t output_position(const std::vector<std::string>& outputs, const std::string& name);

/// What a front end makes of a model.
struct Program {
  Graph graph;
  /// Holds a rule for each composite in the graph.
  Rules rules = standard_rules();
  /// The files that were read, besides the model's own.
  std::vector<std::filesystem::path> dependencies;
  /// An output may have more axes here than the model gives it at some sizes.
  bool ranks_vary = false;
};

}  // namespace primfuse
