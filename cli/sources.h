#pragma once

#include "cli/request.h"
#include "frontends/program.h"

// The files that a command reads, which none of its outputs may replace.

namespace primfuse {

using Paths = std::vector<std::filesystem::path>;

Paths sources_of(const Program& program, const Request& request);

/// The source that is this file, under any of its names, or null.
const std::filesystem::path* find_source(const std::filesystem::path& file, const Paths& sources);

/// Throws UsageError if a destination is one of the sources, or the same file as another destination.
void check_destinations(const Paths& destinations, const Paths& sources);

}  // namespace primfuse
