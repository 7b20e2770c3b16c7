#include "passes/narrow/dequantized.h"

#include <algorithm>

#include "decomp/elementwise.h"
#include "ir/evaluate.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "passes/narrow/compact.h"
#include "passes/narrow/narrow.h"
#include "passes/narrow/widening.h"
#include "passes/rewrites/uses.h"

namespace primfuse {
namespace {

/// How much of (codes - zero) * scale a search may still find.
enum class Part { codes, centred, scaled };

bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

std::optional<Dequantized> find_dequantized(Tensor x, Part most);

/// Padding with 0 is padding the codes with their zero point.
std::optional<Dequantized> padded(Dequantized x, Pad pad) {
  Axes axes;
  for (int axis = 0; axis < x.codes.rank(); ++axis) {
    if (pad.before[axis] != 0 || pad.after[axis] != 0) axes.push_back(axis);
  }
  if (pad.value.as_real() != 0 || !x.is_even_along(axes)) return std::nullopt;
  pad.value = x.zero.uniform().value_or(Scalar::integer(0, x.codes.dtype()));
  // A pad's value is fixed at compile time. Bytes wrap, so adding the zero point again restores the codes.
  Tensor codes =
      prim::append(pad, {x.zero.uniform() ? x.codes : x.codes - spread_to(x.zero, x.codes.shape())});
  if (!x.zero.uniform()) codes = codes + spread_to(x.zero, codes.shape());
  // Folding leaves a pad alone, as it adds elements.
  const auto weights = constant_beneath(x.codes) ? constant_value(codes) : std::nullopt;
  return Dequantized{weights ? prim::constant(codes.graph(), *weights) : codes, x.zero, x.scale};
}

std::optional<Dequantized> with_zero_point(Tensor values, Tensor zero) {
  auto found = find_dequantized(values, Part::codes);
  if (!found) return std::nullopt;
  if (const auto number = zero.uniform()) {
    const Scalar code = number->cast(found->codes.dtype());
    if (code.as_real() != number->as_real()) return std::nullopt;
    found->zero = prim::full(zero.graph(), found->zero.shape(), code);
    return found;
  }
  // As where a concat has joined several known zero points.
  if (constant_beneath(zero) && !is_byte(zero.dtype()) && !zero.graph().hides_weights()) {
    const auto wide = constant_value(compact(zero));
    if (!wide || wide->cast(found->codes.dtype()).cast(zero.dtype()) != *wide) return std::nullopt;
    found->zero = prim::constant(zero.graph(), wide->cast(found->codes.dtype()));
    return found;
  }
  const auto given = find_dequantized(zero, Part::codes);
  if (!given || given->codes.dtype() != found->codes.dtype()) return std::nullopt;
  found->zero = compact(given->codes);
  return found;
}

std::optional<Dequantized> find_dequantized(Tensor x, Part most) {
  const Node& node = x.node();
  if (element_count(x.shape()) == 0) return std::nullopt;
  if (is_byte(x.dtype()))
    return Dequantized{x, prim::full(x.graph(), Shape(x.rank(), 1), Scalar::integer(0, x.dtype()))};
  if (!is_signed(x.dtype()) && x.dtype() != DType::f32) return std::nullopt;
  if (node.is<Cast>()) return find_dequantized(x.operand(0), std::min(most, Part::centred));
  if (is_view(node.op) || node.is<Pad>()) {
    const auto source = find_dequantized(x.operand(0), most);
    if (!source) return std::nullopt;
    return node.is<Pad>() ? padded(*source, *node.as<Pad>()) : source->viewed(x);
  }
  if (most >= Part::centred && node.op == Op(Elementwise{ScalarOp::subtract}))
    return with_zero_point(x.operand(0), x.operand(1));
  if (most < Part::scaled || x.dtype() != DType::f32 || node.op != Op(Elementwise{ScalarOp::multiply}))
    return std::nullopt;
  for (const int side : {0, 1}) {
    if (const auto found = find_dequantized(x.operand(side), Part::centred))
      return Dequantized{found->codes, found->zero, compact(x.operand(1 - side))};
  }
  return std::nullopt;
}

/// It goes beneath views and pads, so that each code changes once, and in the kernel that makes it.
Tensor with_offset(Tensor codes, int offset) {
  Op op = codes.node().op;
  const DType other = codes.dtype() == DType::u8 ? DType::i8 : DType::u8;
  if (auto* pad = std::get_if<Pad>(&op)) {
    pad->value = Scalar::integer(pad->value.as_integer() + offset).cast(other);
  } else if (!is_view(op)) {
    const Scalar addend = Scalar::integer(offset).cast(other);
    return cast(codes, other) + prim::full(codes.graph(), codes.shape(), addend);
  }
  return prim::append(op, {with_offset(codes.operand(0), offset)});
}

}  // namespace

const Constant* constant_beneath(const Tensor& x) {
  return x.graph()[beneath_views(x.graph(), x.id())].as<Constant>();
}

bool Dequantized::is_even_along(const Axes& axes) const {
  return std::ranges::all_of(
      axes, [&](int axis) { return zero.dim(axis) == 1 && (!scale || scale->dim(axis) == 1); });
}

Dequantized Dequantized::viewed(Tensor view) const {
  return {prim::append(view.node().op, {codes}), compact_view(view, zero),
          scale ? std::optional(compact_view(view, *scale)) : std::nullopt};
}

Dequantized Dequantized::recoded(int offset) const {
  return {with_offset(codes, offset), with_offset(zero, offset), scale};
}

std::optional<Dequantized> as_dequantized(Tensor x) { return find_dequantized(x, Part::scaled); }

Graph compute_on_bytes(const Graph& graph, const TargetMachine& machine) {
  return rebuild_with_regions(graph, [&](Graph& into, const Graph& from, NodeId id, const Tensors& operands) {
    const Tensor x = into.add(from[id].op, operands);
    if (x.node().is<Cast>() && is_byte(x.dtype())) return move_codes(x).value_or(x);
    if (x.node().is<Concat>()) return concat_before_widening(x);
    if (x.dtype() != DType::f32 && x.dtype() != DType::i32) return x;
    const auto on_bytes = [&](Tensor dot) { return integer_dot(dot, machine).value_or(dot); };
    if (x.node().is<Dot>()) return dot_of_whole_blocks(x, on_bytes);
    return x.node().is<Reduce>() ? integer_window_sum(x).value_or(x) : x;
  });
}

}  // namespace primfuse
