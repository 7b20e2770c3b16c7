#pragma once

#include <string_view>
#include <vector>

#include "aot/named_file.h"

// The build generates the definitions, with embed.cmake.

namespace primfuse {

/// The C files and headers of runtime/, without their folders.
std::vector<NamedFile> runtime_sources();

/// The text of aot/run/harness_main.c.
std::string_view harness_source();

/// Changes with any source that decides a kernel's code, and with Halide's version.
std::string_view codegen_build_id();

}  // namespace primfuse
