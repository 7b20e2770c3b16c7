#include "passes/narrow/widening.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "decomp/elementwise.h"
#include "decomp/shapes.h"
#include "ir/evaluate.h"
#include "ir/prim.h"
#include "passes/narrow/compact.h"
#include "passes/rewrites/rewrites.h"

namespace primfuse {
namespace {

bool is_widened(const Tensor& x) { return x.node().facts.widens_weights; }

/// Folding widens any other.
bool is_large_weight(const Tensor& x) {
  return is_real(x.dtype()) && !provably_at_most(element_count(x.shape()), rewrites::small_constant);
}

Tensor as_constant(Tensor x) {
  const auto value = x.uniform() ? std::nullopt : constant_value(x);
  return value ? prim::constant(x.graph(), *value) : x;
}

int64_t block_length(const Tensor& x, const Tensor& small, int axis) {
  return *x.dim(axis).constant() / *small.dim(axis).constant();
}

/// Pads with zeros, or by repeating along an axis where nothing varies.
Tensor padded_part(Tensor part, const Shape& before, const Shape& shape) {
  const Tensor small = compact(part);
  Shape from = small.shape();
  Pad pad{Shape(part.rank()), Shape(part.rank()), Scalar::integer(0, part.dtype())};
  for (int axis = 0; axis < part.rank(); ++axis) {
    if (from[axis] == 1 || shape[axis] == part.dim(axis)) continue;
    from[axis] = part.dim(axis);
    pad.before[axis] = before[axis];
    pad.after[axis] = shape[axis] - before[axis] - from[axis];
  }
  const Tensor padded = prim::append(pad, {spread_to(small, from)});
  return spread_to(padded.shape() == from ? padded.operand(0) : as_constant(padded), shape);
}

Tensor joined_parts(const Tensors& parts, int axis) {
  const Shape shape = prim::concat(parts, axis).shape();
  const auto is_as_first = [&](const Tensor& part) { return part.uniform() == parts[0].uniform(); };
  if (parts[0].uniform() && std::ranges::all_of(parts, is_as_first))
    return prim::full(parts[0].graph(), shape, *parts[0].uniform());
  Ints blocks(shape.size());
  for (const Tensor& part : parts) {
    const Tensor small = compact(part);
    for (int i = 0; i < part.rank(); ++i) blocks[i] = std::gcd(blocks[i], block_length(part, small, i));
    // One for each channel costs little, and leaves a dot's columns one loop.
    if (element_count(small.shape()) == 1) blocks[axis] = 1;
  }
  Tensors pieces;
  for (const Tensor& part : parts) {
    Shape own = part.shape();
    for (int i = 0; i < part.rank(); ++i) own[i] = floor_div(own[i], blocks[i]);
    pieces.push_back(spread_to(compact(part), own));
  }
  return spread_to(as_constant(prim::concat(pieces, axis)), shape);
}

/// The pieces have no views above their parts. `known` has the results so far.
std::optional<Tensor> joined_weights(const Tensors& pieces, int axis,
                                     std::map<std::vector<NodeId>, Tensor>& known) {
  const Tensor& first = pieces[0];
  std::vector<NodeId> key;
  for (const Tensor& piece : pieces) {
    if (piece.dtype() != first.dtype() || is_widened(piece) != is_widened(first) ||
        (is_widened(first) && piece.node().op != first.node().op))
      return std::nullopt;
    key.push_back(piece.id());
  }
  if (known.contains(key)) return known.at(key);
  if (!is_widened(first)) return known.emplace(key, joined_parts(pieces, axis)).first->second;
  Tensors operands;
  for (int i = 0; i < std::ssize(first.node().operands); ++i) {
    Tensors each;
    for (const Tensor& piece : pieces) each.push_back(piece.operand(i));
    const auto operand = joined_weights(each, axis, known);
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  return known.emplace(key, prim::append(first.node().op, operands)).first->second;
}

/// Whether the view only adds leading axes, or repeats.
bool is_broadcast(const Tensor& x) {
  if (!x.node().is<Reshape>()) return x.node().is<Expand>();
  const int added = x.rank() - x.operand(0).rank();
  return added >= 0 && subshape(x.shape(), added, x.rank()) == x.operand(0).shape();
}

/// The part as it was before a slice cut its last blocks short.
Tensor uncut(Tensor part) {
  if (const auto* transpose = part.producer_as<Transpose>())
    return prim::transpose(uncut(part.operand(0)), transpose->order);
  if (is_broadcast(part)) {
    const Tensor whole = uncut(part.operand(0));
    Shape shape = part.shape();
    for (int axis = -whole.rank(); axis < 0; ++axis)
      shape.end()[axis] += whole.dim(axis) - part.operand(0).dim(axis);
    return broadcast_to(whole, shape);
  }
  if (part.node().op != Op(Slice{Shape(part.rank()), Ints(part.rank(), 1), part.shape()})) return part;
  const Tensor whole = part.operand(0);
  const Tensor small = compact(whole);
  for (int axis = 0; axis < part.rank(); ++axis) {
    const auto cut = (whole.dim(axis) - part.dim(axis)).constant();
    if (cut == 0) continue;
    if (!cut || !whole.dim(axis).constant() || small.dim(axis) == 1 ||
        cut >= block_length(whole, small, axis))
      return part;
  }
  return whole;
}

}  // namespace

Tensor with_each_part(Tensor x, const std::function<Tensor(Tensor)>& change) {
  std::map<NodeId, Tensor> known;
  const std::function<Tensor(Tensor)> changed = [&](Tensor y) {
    if (known.contains(y.id())) return known.at(y.id());
    const Op op = y.node().op;
    const auto remember = [&](Tensor result) { return known.emplace(y.id(), result).first->second; };
    if (!is_widened(y)) return remember(change(y));
    if (is_view(op))
      return remember(
          with_each_part(y.operand(0), [&](Tensor part) { return change(prim::append(op, {part})); }));
    Tensors operands = rewrites::operands_of(y);
    std::ranges::transform(operands, operands.begin(), changed);
    return remember(prim::append(op, operands));
  };
  return changed(x);
}

Tensor concat_before_widening(Tensor concat) {
  Tensors pieces = rewrites::operands_of(concat);
  const auto may_join = [](const Tensor& piece) {
    return is_widened(piece) && element_count(piece.shape()) != 0;
  };
  if (!is_large_weight(concat) || !constant_values(concat.shape()) || !std::ranges::all_of(pieces, may_join))
    return concat;
  for (Tensor& piece : pieces) piece = with_each_part(piece, std::identity());
  std::map<std::vector<NodeId>, Tensor> known;
  return joined_weights(pieces, concat.producer_as<Concat>()->axis, known).value_or(concat);
}

Tensor pad_before_widening(Tensor pad) {
  const Tensor x = pad.operand(0);
  if (!is_widened(x) || !is_large_weight(x) || !constant_values(pad.shape())) return pad;
  // A border that is larger than the weight is cheaper to fill than to store.
  if (!provably_at_most(element_count(pad.shape()), 2 * element_count(x.shape()))) return pad;
  const Pad op = *pad.producer_as<Pad>();
  bool keeps_blocks = constant_values(op.before) && constant_values(x.shape());
  with_each_part(x, [&](Tensor part) {
    const Shape small = compact(part).shape();
    for (int axis = 0; axis < x.rank(); ++axis)
      keeps_blocks &= small[axis] == 1 || small[axis] == x.dim(axis) || x.dim(axis) == pad.dim(axis);
    return part;
  });
  if (!keeps_blocks) return pad;
  const Tensor values =
      with_each_part(x, [&](Tensor part) { return padded_part(part, op.before, pad.shape()); });
  Shape mask = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) mask[axis] = mask[axis] == pad.dim(axis) ? 1 : mask[axis];
  const Tensor inside = prim::pad(prim::full(x.graph(), mask, Scalar::integer(1, DType::boolean)), op.before,
                                  op.after, Scalar::integer(0, DType::boolean));
  return where(as_constant(inside), values, prim::full(x.graph(), pad.shape(), op.value));
}

Tensor with_whole_blocks(Tensor x) {
  if (!is_widened(x) || !is_large_weight(x)) return x;
  Shape shape = x.shape();
  with_each_part(x, [&](Tensor part) {
    const Tensor whole = uncut(part);
    for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = max(shape[axis], whole.dim(axis));
    return part;
  });
  if (shape == x.shape()) return x;
  return with_each_part(x, [&](Tensor part) { return padded_part(uncut(part), Shape(x.rank()), shape); });
}

Tensor dot_of_whole_blocks(Tensor dot, const std::function<Tensor(Tensor)>& finish) {
  const Dot op = *dot.producer_as<Dot>();
  Tensors operands = {with_whole_blocks(dot.operand(0)), with_whole_blocks(dot.operand(1))};
  const bool first_grew = !operands[0].same_as(dot.operand(0));
  if (first_grew == !operands[1].same_as(dot.operand(1))) return finish(dot);
  // The other operand gets zeros along the axes that the two share.
  Shape shapes[] = {operands[0].shape(), operands[1].shape()};
  const int shared = op.batch_rank + op.contracted_rank;
  for (int axis = 0; axis < shared; ++axis) {
    Dim& in_a = shapes[0][axis < op.batch_rank ? axis : operands[0].rank() - shared + axis];
    in_a = shapes[1][axis] = first_grew ? in_a : shapes[1][axis];
  }
  const int other = first_grew ? 1 : 0;
  if (shapes[other] != operands[other].shape()) operands[other] = crop_or_pad(operands[other], shapes[other]);
  return cut_to(finish(prim::append(op, operands)), dot.shape());
}

Tensor cut_to(Tensor x, const Shape& shape) {
  return x.shape() == shape ? x : prim::slice(x, Shape(x.rank()), Ints(x.rank(), 1), shape);
}

}  // namespace primfuse
