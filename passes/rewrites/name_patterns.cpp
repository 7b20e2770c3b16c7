#include "passes/rewrites/name_patterns.h"

#include <algorithm>

namespace primfuse {
namespace {

[[noreturn]] void refuse_name(const std::vector<Port>& ports, const std::string& name, std::string_view role,
                              std::string_view flag) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  throw UsageError(fmt::format("{}: the model has no {} {}; it has {}", flag, role, quoted_if_needed(name),
                               names.empty() ? "none" : joined(names)));
}

/// Any further * stays as it is.
std::string filled_in(std::string pattern, const std::vector<std::string>& parts) {
  size_t star = 0;
  for (const std::string& part : parts) {
    star = pattern.find('*', star);
    if (star == std::string::npos) break;
    pattern.replace(star, 1, part);
    star += part.size();
  }
  return pattern;
}

}  // namespace

std::string name_within(const std::string& origin) {
  const size_t open = origin.find('"'), close = origin.rfind('"');
  return open == close ? origin : origin.substr(open + 1, close - open - 1);
}

std::string name_of_constant(const Graph& graph, NodeId id) {
  for (const auto& [name, value] : graph.bindings().constants) {
    if (value.identity() == graph[id].as<Constant>()->value.identity()) return name;
  }
  return name_within(graph[id].origin);
}

std::optional<std::vector<std::string>> match_pattern(std::string_view name, std::string_view pattern) {
  std::vector<std::string> parts;
  const size_t first_star = pattern.find('*');
  if (first_star == std::string_view::npos) return name == pattern ? std::optional(parts) : std::nullopt;
  if (!name.starts_with(pattern.substr(0, first_star))) return std::nullopt;
  name.remove_prefix(first_star);
  pattern.remove_prefix(first_star + 1);
  for (size_t star = pattern.find('*'); star != std::string_view::npos; star = pattern.find('*')) {
    const size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return std::nullopt;
    parts.emplace_back(name.substr(0, found));
    name.remove_prefix(found + star);
    pattern.remove_prefix(star + 1);
  }
  if (!name.ends_with(pattern)) return std::nullopt;
  parts.emplace_back(name.substr(0, name.size() - pattern.size()));
  return parts;
}

std::vector<PortPair> paired_ports(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                                   const std::map<std::string, std::string>& names, std::string_view flag) {
  std::vector<PortPair> pairs;
  const auto add = [&](int input, const std::string& name) {
    const auto output = static_cast<int>(std::ranges::find(outputs, name, &Port::name) - outputs.begin());
    if (output == std::ssize(outputs)) refuse_name(outputs, name, "output", flag);
    if (inputs[input].type.dtype != outputs[output].type.dtype) {
      throw UsageError(fmt::format("{} {}={} needs one dtype, got {} and {}", flag, inputs[input].name, name,
                                   inputs[input].type, outputs[output].type));
    }
    if (std::ranges::count(pairs, input, &PortPair::input) != 0)
      throw UsageError(
          fmt::format("{} gives the input {} twice", flag, quoted_if_needed(inputs[input].name)));
    if (std::ranges::count(pairs, output, &PortPair::output) != 0)
      throw UsageError(fmt::format("{} gives the output {} twice", flag, quoted_if_needed(name)));
    pairs.push_back({input, output});
  };
  for (const auto& [input_name, output_name] : names) {
    // A model may have a * in a name.
    if (const auto named = std::ranges::find(inputs, input_name, &Port::name); named != inputs.end()) {
      add(static_cast<int>(named - inputs.begin()), output_name);
      continue;
    }
    const size_t before = pairs.size();
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (const auto parts = match_pattern(inputs[i].name, input_name))
        add(i, filled_in(output_name, *parts));
    }
    if (pairs.size() == before) refuse_name(inputs, input_name, "input", flag);
  }
  std::ranges::sort(pairs, {}, &PortPair::input);
  return pairs;
}

}  // namespace primfuse
