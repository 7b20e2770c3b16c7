#pragma once

#include "frontends/onnx/node.h"

namespace primfuse {

/// Its inputs are the ids and the segments; the tables of words, positions and segments; the norm's scale and
/// bias; the mask; and the positions. The second output counts the tokens that the mask keeps.
Tensors embed_layer_normalization(const OnnxNode& n);

}  // namespace primfuse
