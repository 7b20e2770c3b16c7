#include "frontends/onnx/ai_onnx/families.h"

namespace primfuse {

Importers ai_onnx_importers() {
  Importers ops;
  for (const auto add :
       {add_activation_importers, add_arithmetic_importers, add_attention_importers,
        add_control_flow_importers, add_creation_importers, add_indexing_importers, add_linear_importers,
        add_normalization_importers, add_quantization_importers, add_random_importers,
        add_recurrent_importers, add_reduction_importers, add_retired_importers, add_sampling_importers,
        add_selection_importers, add_sequence_importers, add_shape_importers, add_signal_importers,
        add_spatial_importers}) {
    add(ops);
  }
  return ops;
}

}  // namespace primfuse
