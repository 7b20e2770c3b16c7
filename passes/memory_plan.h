#pragma once

#include "passes/plan.h"

namespace primfuse {

/// Gives each workspace buffer a slot, shared with buffers that are never live with it, and drops the
/// buffers and constants that no launch uses.
void plan_memory(Plan& plan);

}  // namespace primfuse
