#pragma once

#include <string>

#include "ir/graph.h"

namespace primfuse {

/// Decodes a u8 vector of quantized blocks in one of GGUF's formats, such as "gguf:q4_0", in f32. The last
/// extent of `shape` is a multiple of the block's elements. Formats that need a grid of codewords are
/// refused.
Tensor dequantize_blocks(Tensor bytes, const std::string& format, const Shape& shape,
                         DType dtype = DType::f32);

}  // namespace primfuse
