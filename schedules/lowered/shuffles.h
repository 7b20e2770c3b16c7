#pragma once

#include <Halide.h>

namespace primfuse {

/// Makes each transposition of four-byte elements a few rounds of AVX-512's two-vector permutes. Left to
/// Halide and LLVM, it takes more than twice as many.
Halide::Internal::Stmt transpose_in_rounds(const Halide::Internal::Stmt& body);

}  // namespace primfuse
