#pragma once

#include "decomp/rules.h"

// The parts of standard_rules(). Each is defined beside the functions that it declares.

namespace primfuse {

void add_activation_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_block_format_rule(Rules& rules);
void add_channel_norm_rules(Rules& rules);
void add_dropout_rule(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_grid_rules(Rules& rules);
void add_linalg_rules(Rules& rules);
void add_logsumexp_rules(Rules& rules);
void add_lookup_rules(Rules& rules);
void add_loss_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_packing_rules(Rules& rules);
void add_rectifier_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_sequence_mixer_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_vector_norm_rules(Rules& rules);
/// Needs the others in `rules`.
void add_variant_rules(Rules& rules);

}  // namespace primfuse
