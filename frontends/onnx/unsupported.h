#pragma once

#include <onnx.pb.h>

namespace primfuse {

/// Throws one Error that lists every op without an importer, in the graph and in its subgraphs.
void refuse_unsupported_ops(const onnx::GraphProto& graph, int opset);

}  // namespace primfuse
