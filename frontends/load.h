#pragma once

#include <filesystem>

#include "frontends/program.h"

namespace primfuse {

/// Reads a .pf or .onnx file, by its extension in any case. Throws Error if the file is at fault, and
/// UsageError if a binding or `outputs` names something that the model lacks.
Program load_model(const std::filesystem::path& path, const Bindings& bindings = {},
                   const OutputNames& outputs = {});

/// The graph with only these of its outputs. Its inputs and constraints stay. Throws UsageError for a name
/// that is no output.
Graph with_outputs(Graph graph, const OutputNames& outputs);

}  // namespace primfuse
