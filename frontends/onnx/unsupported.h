#pragma once

#include <onnx.pb.h>

#include "decomp/rules.h"

namespace primfuse {

// These look into subgraphs too, and their errors say what the user can do.

/// Throws one Error that lists every op without an importer or a rule of the user's own.
void refuse_unsupported_ops(const onnx::ModelProto& model, const Rules& rules);

/// Throws Error for the first input, output, used initializer or attribute that has a refused type.
void refuse_unsupported_types(const onnx::GraphProto& graph);

/// Whether ONNX defines the type and no input or output may have it, as with strings, sequences and float8.
bool is_refused(const onnx::TypeProto& type);

}  // namespace primfuse
