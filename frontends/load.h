#pragma once

#include <filesystem>

#include "frontends/program.h"

namespace primfuse {

/// Reads a .pf or .onnx file, by its extension in any case. Throws Error if the file is at fault, and
/// UsageError if a binding names a dim or an input that the model lacks.
Program load_model(const std::filesystem::path& path, const Bindings& bindings = {});

}  // namespace primfuse
