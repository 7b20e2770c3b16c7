#pragma once

#include "decomp/rules.h"

// The parts of standard_rules(). Each is defined beside the functions that it declares.

namespace primfuse {

void add_activation_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_linalg_rules(Rules& rules);
void add_logsumexp_rule(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_rectifier_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_shape_rules(Rules& rules);

}  // namespace primfuse
