#include "frontends/onnx/com_microsoft/families.h"

namespace primfuse {

Importers com_microsoft_importers() {
  Importers ops;
  for (const auto add : {add_block_weight_importers, add_expert_importers, add_fused_attention_importers,
                         add_fused_layer_importers, add_fused_norm_importers, add_integer_product_importers,
                         add_plain_op_importers, add_q_linear_importers})
    add(ops);
  return ops;
}

}  // namespace primfuse
