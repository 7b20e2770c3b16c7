#pragma once

#include "generators/compose.h"
#include "generators/halide_ir.h"
#include "machine/variants.h"

// What Halide's schedules cannot say is added to its lowered code. rewrites.cpp has the list, in order.

namespace primfuse {

/// The runtime's worker goes where Halide passes its user context, so tasks get their own.
inline constexpr const char* worker_name = "__user_context";
/// Of the argument that points to one of a kernel's buffers.
inline std::string buffer_name(int buffer) { return "pointer" + std::to_string(buffer); }

/// Lowers a composed kernel, with Halide's own calling convention. Each parallel loop becomes a function.
Halide::Module lower_pipeline(const ComposedKernel& composed, const std::string& name,
                              const Halide::Target& target);

/// Makes lowered code take plain pointers, and call runtime/kernel_abi.h where it would call Halide's
/// runtime.
ir::Stmt detached(const ir::Stmt& body, const ComposedKernel& composed, const Kernel& kernel);

struct Version;

/// A version of a kernel for a CPU, and its pipeline.
struct Scheduled {
  const ComposedKernel& composed;
  const Version& version;
  const Variant& variant;
};

/// Returns the body as it is where the version or the variant has no use for it.
using LoweredRewrite = ir::Stmt(const ir::Stmt& body, const Scheduled& scheduled);

LoweredRewrite multiply_words, transpose_in_rounds, stream_outputs, interleave_chains, carry_totals,
    test_lines_once, read_before_storing;
LoweredRewrite prefetch_outputs_too, prefetch_down_columns, prefetch_results, prefetch_streamed_weights,
    prefetch_plain_operand, prefetch_next_panels, prefetch_panels_to_widen, prefetch_within_panels,
    prefetch_ahead, prefetch_next_lines;

/// Runs all the rewrites on one function of lower_pipeline's module.
LoweredRewrite rewritten;

}  // namespace primfuse
