#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "frontends/program.h"

// What paddle.jit.save writes: a program in JSON, with its parameters in a .pdiparams file beside it.

namespace primfuse {

inline constexpr int newest_paddle_format = 4;

/// Throws Error, led by the path and then the op, if the model is damaged or needs what primfuse lacks.
/// Only what the outputs need is imported.
Program import_paddle(const std::filesystem::path& path, const LoadOptions& options = {});

/// In order of name, without the in-place spellings.
std::vector<std::string> importable_paddle_ops();

}  // namespace primfuse
