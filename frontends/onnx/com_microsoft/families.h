#pragma once

#include "frontends/onnx/importers.h"

// ONNX Runtime's own ops, in a part for each file of this folder.

namespace primfuse {

void add_block_weight_importers(Importers& ops);
void add_expert_importers(Importers& ops);
void add_fused_attention_importers(Importers& ops);
void add_fused_layer_importers(Importers& ops);
void add_fused_norm_importers(Importers& ops);
void add_integer_product_importers(Importers& ops);
void add_plain_op_importers(Importers& ops);
void add_q_linear_importers(Importers& ops);

}  // namespace primfuse
