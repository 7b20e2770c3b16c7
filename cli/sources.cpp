#include "cli/sources.h"

#include <algorithm>
#include <set>

namespace primfuse {
namespace {

namespace fs = std::filesystem;

/// It may go through a folder that the command has yet to make.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path result = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : result;
}

}  // namespace

Paths sources_of(const Program& program, const Request& request) {
  Paths sources = program.dependencies;
  if (!request.model.empty()) sources.push_back(request.model);
  if (!request.tuning.empty()) sources.push_back(request.tuning);
  for (const Request::Files* files : {&request.constants, &request.inputs, &request.references}) {
    for (const auto& [name, file] : *files) sources.push_back(file);
  }
  return sources;
}

const fs::path* find_source(const fs::path& file, const Paths& sources) {
  const fs::path wanted = resolved(file);
  std::error_code missing;
  const auto found = std::ranges::find_if(
      sources, [&](const fs::path& source) { return fs::equivalent(source, wanted, missing); });
  return found == sources.end() ? nullptr : &*found;
}

void check_destinations(const Paths& destinations, const Paths& sources) {
  std::set<fs::path> taken;
  for (const fs::path& destination : destinations) {
    if (const fs::path* source = find_source(destination, sources)) {
      throw UsageError(
          fmt::format("writing {} would replace {}, which this command reads; write to another place",
                      destination.string(), source->string()));
    }
    if (!taken.insert(resolved(destination)).second)
      throw UsageError(fmt::format("two outputs would be written to {}", destination.string()));
  }
}

}  // namespace primfuse
