#pragma once

#include "passes/plan/plan.h"

namespace primfuse {

/// For each moment of a run, the buffers that must be there.
using Timeline = std::vector<std::vector<int>>;
Timeline timeline_of(const Plan& plan);

/// Gives each workspace buffer a slot, shared with buffers that are never live with it, and drops the
/// buffers and constants that no launch uses.
void plan_memory(Plan& plan);

}  // namespace primfuse
