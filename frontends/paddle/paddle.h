#pragma once

#include <filesystem>
#include <string_view>

#include "frontends/program.h"

// What paddle.jit.save writes: a program in JSON, with its parameters in a .pdiparams file beside it.

namespace primfuse {

inline constexpr int newest_paddle_format = 4;

/// Throws Error, led by the path and then the op, if the model is damaged or needs what primfuse lacks.
/// Only what the outputs need is imported.
Program import_paddle(const std::filesystem::path& path, const LoadOptions& options = {});

/// The ops that need no rule, as they only pass their operand on. Any other op is a call of the rule of its
/// name.
inline constexpr std::string_view passing_paddle_ops[] = {"assign_out", "memcpy", "print", "share_data"};

}  // namespace primfuse
