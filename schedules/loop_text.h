#pragma once

#include <string>

#include "generators/compose.h"
#include "generators/halide_ir.h"

namespace primfuse {

/// The loops, threads, vectors and buffers of lowered code, in the names of the kernel's text. It leaves out
/// all arithmetic. `composed` is null for code that has no pipeline.
std::string loop_text(const ir::Stmt& lowered, const ComposedKernel* composed);

/// A version's condition on the sizes, without Halide's casts and outer brackets.
std::string guard_text(const Halide::Expr& guard);

}  // namespace primfuse
