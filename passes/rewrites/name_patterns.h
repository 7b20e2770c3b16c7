#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace primfuse {

/// `fc.weight` from `initializer "fc.weight"`. An origin without quotes is itself the name.
std::string name_within(const std::string& origin);
/// That of its origin, or of the input that it stands for. It may be empty.
std::string name_of_constant(const Graph& graph, NodeId id);

/// What each * of the pattern stands for in the name. Nothing if the name does not match.
std::optional<std::vector<std::string>> match_pattern(std::string_view name, std::string_view pattern);

/// An input and an output, by position.
struct PortPair {
  int input, output;
};

/// The ports that `names` pair up, in the order of the inputs. A * in an output's name stands for the same
/// text as that in the input's. The two have one dtype, and no port is in two pairs. Otherwise it throws a
/// UsageError, which names `flag`.
std::vector<PortPair> paired_ports(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                                   const std::map<std::string, std::string>& names, std::string_view flag);

}  // namespace primfuse
