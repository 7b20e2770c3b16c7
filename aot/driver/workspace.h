#pragma once

#include "aot/interface.h"
#include "aot/options.h"
#include "passes/plan/plan.h"

namespace primfuse {

/// Each thread's scratch is the greatest of these, in bytes. They serve every variant, so that the size of a
/// workspace does not depend on the CPU.
std::vector<Dim> scratch_needs(const Plan& plan, const CompileOptions& options);

/// What suffices for all dims in their ranges, unless that is too large to be of use.
std::optional<WorkspaceBound> workspace_bound(const Plan& plan, const CompileOptions& options);

}  // namespace primfuse
