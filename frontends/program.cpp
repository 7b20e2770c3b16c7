#include "frontends/program.h"

#include <algorithm>

namespace primfuse {

const Rule* users_rule(const Rules& rules, std::string_view name) {
  const Rule* rule = rules.find(name);
  return rule != standard_rules().find(name) ? rule : nullptr;
}

size_t output_position(const std::vector<std::string>& outputs, const std::string& name) {
  const auto found = std::ranges::find(outputs, name);
  if (found != outputs.end()) return found - outputs.begin();
  throw UsageError(
      fmt::format("--output {}: the model has no such output; it has {}", name, joined(outputs)));
}

}  // namespace primfuse
