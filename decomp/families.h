#pragma once

#include "decomp/rules.h"

// The parts of standard_rules(). Each is at the end of the file that defines its ops.

namespace primfuse {

void add_activation_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_block_format_rules(Rules& rules);
void add_box_pooling_rules(Rules& rules);
void add_box_rules(Rules& rules);
void add_channel_norm_rules(Rules& rules);
void add_convolution_rules(Rules& rules);
void add_coupling_rules(Rules& rules);
void add_dropout_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_gradient_rules(Rules& rules);
void add_grid_rules(Rules& rules);
void add_linalg_rules(Rules& rules);
void add_lookup_rules(Rules& rules);
void add_loss_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_ordered_rules(Rules& rules);
void add_packing_rules(Rules& rules);
void add_padding_rules(Rules& rules);
void add_pooling_rules(Rules& rules);
void add_quantization_rules(Rules& rules);
void add_random_rules(Rules& rules);
void add_rearrange_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_resampling_rules(Rules& rules);
void add_sampling_rules(Rules& rules);
void add_scatter_rules(Rules& rules);
void add_selection_rules(Rules& rules);
void add_sequence_mixer_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_signal_rules(Rules& rules);
void add_slice_rules(Rules& rules);
void add_small_real_rules(Rules& rules);
void add_suppression_rules(Rules& rules);
void add_tree_rules(Rules& rules);
void add_trigonometry_rules(Rules& rules);
void add_variant_rules(Rules& rules);
void add_window_rules(Rules& rules);

}  // namespace primfuse
