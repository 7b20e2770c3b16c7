// Sums of quantized values, from sums of their codes:
//
//   sum((a - za) * sa * (b - zb) * sb) = (sum(a * b) - za * sum(b - zb) - zb * sum(a)) * sa * sb
//
// The terms of the weights alone fold at compile time, and a term whose zero point is 0 is left out.

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/evaluate.h"
#include "ir/prim.h"
#include "passes/narrow/compact.h"
#include "passes/narrow/dequantized.h"
#include "passes/rewrites/layouts.h"

namespace primfuse {
namespace {

constexpr int64_t largest_product = int64_t{255} * 255;
/// So many products of bytes cannot overflow i32, and so many cannot round in f32.
constexpr int64_t most_terms_in_i32 = max_extent / largest_product;
constexpr int64_t most_terms_in_f32 = (1U << 24U) / largest_product;
/// A shorter block spends more on its scale than on its products.
constexpr int64_t shortest_block = 16;

Axes axes_from(int first, int count) {
  const Ints run = axis_run(first, count);
  return {run.begin(), run.end()};
}

Dequantized in_dtype(const Dequantized& x, DType dtype) {
  return x.codes.dtype() == dtype ? x : x.recoded(128);
}

/// Gives the operands the dtypes that the machine's instructions take. Small codes count as either dtype,
/// once they are not negative.
void suit_instructions(Dequantized& activations, Dequantized& weights, DType wanted) {
  const Constant* constant = constant_beneath(weights.codes);
  const int bits = constant ? bits_to_store(constant->value, weights.codes.graph().hides_weights()) : 8;
  const bool has_blocks = weights.scale && weights.scale->rank() > 1 && weights.scale->dim(0) != 1 &&
                          weights.scale->dim(-1) != 1 && weights.codes.rank() == 2;
  if (bits == 8 && wanted == DType::u8 && has_blocks && activations.codes.dtype() == DType::i8 &&
      !activations.has_zero()) {
    // A zero point on the activations would need the sum of each block of weights, which is an eighth of
    // their size.
    weights = in_dtype(weights, DType::u8);
  } else if (bits == 8) {
    activations = in_dtype(activations, wanted);
    weights = in_dtype(weights, DType::i8);
  } else if (const Constant* zero = constant_beneath(weights.zero); weights.codes.dtype() == DType::i8) {
    const int offset = bits == 4 ? 8 : 2;
    // The zero point must fit the new dtype too.
    const auto number = weights.zero.uniform();
    if (number ? number->as_integer() >= -offset : zero && bits_to_store(zero->value, false) <= bits)
      weights = weights.recoded(offset);
  }
}

/// The scales and the zero points are even along the contracted axes.
Tensor dot_of_codes(const Dequantized& a, const Dequantized& b, const Dot& op, DType dtype) {
  const Tensor products =
      prim::append(Dot{op.batch_rank, op.contracted_rank, DType::i32}, {a.codes, b.codes});
  const int rows_end = a.codes.rank() - op.contracted_rank;
  const int columns_start = op.batch_rank + op.contracted_rank;
  // These put what has one element along the contracted axes in the shape of the products.
  const auto by_row = [&](Tensor x) {
    const Shape shape =
        concatenated(subshape(x.shape(), 0, rows_end), Shape(b.codes.rank() - columns_start, 1));
    return spread_to(prim::reshape(x, shape), products.shape());
  };
  const auto by_column = [&](Tensor x) {
    const Shape batch =
        concatenated(subshape(x.shape(), 0, op.batch_rank), Shape(rows_end - op.batch_rank, 1));
    return spread_to(prim::reshape(x, concatenated(batch, subshape(x.shape(), columns_start, x.rank()))),
                     products.shape());
  };
  const auto wide = [](Tensor x) { return cast(x, DType::i32); };

  Tensor sums = products;
  if (a.has_zero()) {
    Tensor totals = prim::reduce(ScalarOp::add, wide(b.codes), axes_from(op.batch_rank, op.contracted_rank));
    const Dim depth = element_count(subshape(b.codes.shape(), op.batch_rank, columns_start));
    if (b.has_zero()) totals = totals - spread_to(wide(b.zero), totals.shape()) * depth;
    sums = sums - by_row(wide(a.zero)) * by_column(totals);
  }
  if (b.has_zero()) {
    const Tensor totals = prim::reduce(ScalarOp::add, wide(a.codes), axes_from(rows_end, op.contracted_rank));
    sums = sums - by_column(wide(b.zero)) * by_row(totals);
  }
  sums = cast(sums, dtype);
  // One scale for all rows folds into those of the columns.
  if (a.scale && b.scale && element_count(a.scale->shape()) == 1)
    return sums * (by_row(*a.scale) * by_column(*b.scale));
  if (a.scale) sums = sums * by_row(*a.scale);
  return b.scale ? sums * by_column(*b.scale) : sums;
}

/// Into how many blocks the depth of a matrix product falls, within each of which nothing but the codes
/// varies.
std::optional<int64_t> count_blocks(const Dequantized& a, const Dequantized& b) {
  Shape counts = {a.zero.dim(-1), b.zero.dim(0)};
  if (a.scale) counts.push_back(a.scale->dim(-1));
  if (b.scale) counts.push_back(b.scale->dim(0));
  const auto known = constant_values(counts);
  const auto depth = b.codes.dim(0).constant();
  if (!known || !depth) return std::nullopt;
  const int64_t most = std::ranges::max(*known);
  const bool nest = std::ranges::all_of(*known, [&](int64_t count) { return most % count == 0; });
  const int64_t length = *depth / most;
  return nest && length >= shortest_block && length <= most_terms_in_i32 ? std::optional(most) : std::nullopt;
}

/// Each block is one batch of the dot. Fusion keeps the sum over them in the dot's kernel.
Tensor dot_by_blocks(Dequantized a, Dequantized b, int64_t count, const Shape& shape) {
  a = a.viewed(split_axis(a.codes, -1, count));
  a = a.viewed(prim::transpose(
      a.codes, concatenated(concatenated({a.codes.rank() - 2}, axes_from(0, a.codes.rank() - 2)),
                            {a.codes.rank() - 1})));
  b = b.viewed(split_axis(b.codes, 0, count));
  return prim::reshape(prim::reduce(ScalarOp::add, dot_of_codes(a, b, {1, 1}, DType::f32), {0}), shape);
}

bool reads_windows(Tensor x) {
  while (is_view(x.node().op) && !x.node().is<Window>()) x = x.operand(0);
  return x.node().is<Window>();
}

}  // namespace

std::optional<Tensor> integer_dot(Tensor dot, const TargetMachine& machine) {
  const Dot op = *dot.producer_as<Dot>();
  auto a = op.accumulator ? std::nullopt : as_dequantized(dot.operand(0));
  auto b = a ? as_dequantized(dot.operand(1)) : std::nullopt;
  if (!b) return std::nullopt;
  const bool has_constant_b = constant_beneath(b->codes) != nullptr;
  const bool has_weights_first = constant_beneath(a->codes) && !has_constant_b;
  if (!machine.has_tensor_cores)
    suit_instructions(has_weights_first ? *b : *a, has_weights_first ? *a : *b, machine.byte_activations);

  // Filters in the order of the dot let a row's taps and channels merge into one run of words.
  if (const auto filters = has_constant_b && op.contracted_rank > 1 ? constant_value(b->codes) : std::nullopt)
    b->codes = prim::constant(dot.graph(), *filters);

  const Axes depth = axes_from(op.batch_rank, op.contracted_rank);
  if (a->is_even_along(axes_from(a->codes.rank() - op.contracted_rank, op.contracted_rank)) &&
      b->is_even_along(depth)) {
    const Dim terms =
        element_count(subshape(b->codes.shape(), op.batch_rank, op.batch_rank + op.contracted_rank));
    if (dot.dtype() == DType::f32 && !provably_at_most(terms, most_terms_in_i32)) return std::nullopt;
    return dot_of_codes(*a, *b, op, dot.dtype());
  }
  if (machine.has_tensor_cores) return std::nullopt;  // Their tiles cannot scale a part of the depth.
  const bool is_matrix_product =
      op == Dot{0, 1} && has_constant_b && b->codes.rank() > 1 && b->codes.dim(-1) != 1;
  const auto count = is_matrix_product && dot.dtype() == DType::f32 ? count_blocks(*a, *b) : std::nullopt;
  return count ? std::optional(dot_by_blocks(*a, *b, *count, dot.shape())) : std::nullopt;
}

// The codes are summed as f32, which is exact for so few and has a fused multiply-add.
std::optional<Tensor> integer_window_sum(Tensor sum) {
  const Reduce& op = *sum.producer_as<Reduce>();
  const Tensor terms = sum.operand(0);
  Dim taps = 1;
  for (const int axis : op.axes) taps *= terms.dim(axis);
  if (op.op != ScalarOp::add || !provably_at_most(taps, most_terms_in_f32)) return std::nullopt;
  const bool is_weighted = terms.node().op == Op(Elementwise{ScalarOp::multiply});
  const Tensor patches = is_weighted ? terms.operand(0) : terms;
  const auto x = reads_windows(patches) ? as_dequantized(patches) : std::nullopt;
  const auto w = x && is_weighted ? as_dequantized(terms.operand(1)) : std::nullopt;
  if (!x || !x->is_even_along(op.axes) || (is_weighted && !(w && w->is_even_along(op.axes))))
    return std::nullopt;

  const auto real = [](Tensor codes) { return cast(codes, DType::f32); };
  const auto for_result = [&](Tensor small) { return spread_to(small, sum.shape()); };
  Tensor products = real(x->codes);
  Tensor total_weight = full(sum.graph(), Shape(sum.rank(), 1), taps, DType::f32);
  if (w) {
    Shape shape = compact(w->codes).shape();
    for (int axis = 0; axis < terms.rank(); ++axis) {
      if (shape[axis] != 1 || w->zero.dim(axis) != 1 || std::ranges::count(op.axes, axis) != 0)
        shape[axis] = terms.dim(axis);
    }
    const Tensor weights = real(spread_to(compact(w->codes), shape)) - real(spread_to(w->zero, shape));
    products = products * spread_to(weights, terms.shape());
    total_weight = prim::append(op, {weights});
  }
  Tensor sums = prim::append(op, {products});
  if (x->has_zero()) sums = sums - for_result(real(x->zero)) * for_result(total_weight);
  if (x->scale && w && w->scale) return sums * (for_result(*x->scale) * for_result(*w->scale));
  const auto scale = x->scale || !w ? x->scale : w->scale;
  return scale ? sums * for_result(*scale) : cast(sums, sum.dtype());
}

}  // namespace primfuse
