#pragma once

#include "passes/plan.h"

namespace primfuse {

/// If the kernel is a dot whose second operand is a constant, makes it read a packed copy instead. The
/// layout, [other axes][panel][contracted axes][panel_width], is the same for every CPU, so that a library
/// with several variants holds its weights once.
void pack_constant_operand(Plan& plan, Kernel& kernel, Launch& launch);

}  // namespace primfuse
