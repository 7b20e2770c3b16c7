#pragma once

#include <filesystem>

#include "frontends/program.h"

namespace primfuse {

/// Reads a .pf, .onnx or Paddle .json file, by its extension in any case. Throws Error if the file is at
/// fault, and UsageError if a binding or an output names something that the model lacks.
Program load_model(const std::filesystem::path& path, const LoadOptions& options = {});

/// The graph with only these of its outputs. Its inputs and constraints stay. Throws UsageError for a name
/// that is no output.
Graph with_outputs(Graph graph, const OutputNames& outputs);

}  // namespace primfuse
