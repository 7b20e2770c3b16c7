#pragma once

#include <filesystem>
#include <string_view>

#include "frontends/text/syntax.h"

namespace primfuse::text {

/// Checks the syntax, and reads the files that `load` names.
Module parse_module(std::string_view source, const std::filesystem::path& file);

}  // namespace primfuse::text
