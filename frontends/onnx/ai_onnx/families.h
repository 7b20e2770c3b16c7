#pragma once

#include "frontends/onnx/importers.h"

// The parts of ONNX's default domain, one for each file of this folder.

namespace primfuse {

void add_activation_importers(Importers& ops);
void add_arithmetic_importers(Importers& ops);
void add_attention_importers(Importers& ops);
void add_control_flow_importers(Importers& ops);
void add_creation_importers(Importers& ops);
void add_indexing_importers(Importers& ops);
void add_linear_importers(Importers& ops);
void add_normalization_importers(Importers& ops);
void add_quantization_importers(Importers& ops);
void add_random_importers(Importers& ops);
void add_recurrent_importers(Importers& ops);
void add_reduction_importers(Importers& ops);
void add_retired_importers(Importers& ops);
void add_sampling_importers(Importers& ops);
void add_selection_importers(Importers& ops);
void add_sequence_importers(Importers& ops);
void add_shape_importers(Importers& ops);
void add_signal_importers(Importers& ops);
void add_spatial_importers(Importers& ops);

}  // namespace primfuse
