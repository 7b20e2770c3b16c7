#pragma once

#include "frontends/onnx/importers.h"

// The ops of ONNX Runtime's domain that its quantizers write, in a part for each file of this folder.

namespace primfuse {

void add_block_weight_importers(Importers& ops);
void add_integer_product_importers(Importers& ops);
void add_q_linear_importers(Importers& ops);

}  // namespace primfuse
