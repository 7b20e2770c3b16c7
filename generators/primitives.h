#pragma once

#include <Halide.h>

#include <optional>
#include <vector>

#include "ir/scalar.h"
#include "ir/scalar_op.h"

/// What the primitives compute, as functions on Halide's expressions. Each is defined in primitives/, beside
/// the generator that calls it. All need Target::StrictFloat.
namespace primfuse::generators {

using Halide::Expr;
using Exprs = std::vector<Expr>;

/// Puts each generator into Halide's registry, under its primitive's name. Further calls do nothing.
void register_all();

/// The type of a value in a pipeline. f16 and bf16 travel as their bits, in uint16.
Halide::Type halide_type(DType dtype);
/// uint16 is taken for u16, not for a half type.
DType dtype_of(Halide::Type type);

/// A constant that keeps the sign of zero, NaN and the infinities through Halide's simplifier.
Expr real_constant(Halide::Type type, double value);
/// Of any dtype but the half ones.
Expr literal(const Scalar& value);

/// `op` on operands of any type but the half ones, which are widened first.
Expr apply(ScalarOp op, const Exprs& operands, const Halide::Target& target);

/// elementwise_pow with an exponent known now: 0.5 and -0.5 are the IEEE square root and its
/// reciprocal, and small whole exponents are products.
Expr power(const Expr& base, double exponent, const Halide::Target& target);

/// Reals round to nearest even. Real to integer truncates and saturates, and NaN gives 0.
Expr convert(const Expr& value, DType from, DType to, const Halide::Target& target);

/// A call of (term, position, slot) that the `scan` generator may leave. Its value combines the terms of that
/// slot since position 0. So a schedule must reach each position once and in order, and a rewrite must carry
/// the totals.
inline constexpr const char* running_total = "pf_running_total";
inline constexpr int running_slots = 512;

/// A call of (first key, last key, rank) that the `sort` generator leaves. A rewrite has the runtime sort
/// instead.
inline constexpr const char* sorted_position = "pf_sorted_position";

/// The `quantize` generator takes a scale from this to its inverse.
inline constexpr double least_quantizing_scale = 0x1p-60;

/// first + sum(at * strides), with the outermost dimension first.
Expr element_number(Expr first, const Exprs& at, const Exprs& strides);

/// The index of a gather or a scatter. A negative one counts from the end, and all are clamped to [0,
/// extent).
Expr resolved_index(const Expr& index, const Expr& extent);

/// The result of a reduction over no terms.
Expr identity(ScalarOp op, Halide::Type type);
/// A partial result with one more term. A dot's term comes as two factors, so that it rounds only once.
Expr accumulated(ScalarOp op, const Expr& so_far, const Exprs& term, const Halide::Target& target);
/// The type in which many partial results combine. Sums of reals take f64, so that they do not drift.
Halide::Type total_type(ScalarOp op, Halide::Type type);

/// An element of a scan's result, from the one before it.
Expr scanned(ScalarOp op, const Expr& is_first, const Expr& before, const Expr& term,
             const Halide::Target& target);
/// What a scatter leaves in an element. Without an op, the update replaces it.
Expr scattered(std::optional<ScalarOp> op, const Expr& old, const Expr& update, const Halide::Target& target);

}  // namespace primfuse::generators
