#pragma once

#include <string>

#include "frontends/onnx/node.h"

namespace primfuse {

/// Calls the `rnn_layer` that the node's inputs and attributes describe. The modes have the names of the ops.
Graph::Results recurrent_layer(const OnnxNode& n, const std::string& mode, bool dynamic_quantize);

}  // namespace primfuse
