// The derivative of each primitive that moves or combines elements.

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/gradients/backward.h"
#include "decomp/indexing.h"
#include "decomp/indexing/positions.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

Shape with_extent(Shape shape, int axis, const Dim& extent) {
  shape[axis] = extent;
  return shape;
}

Tensor part_along(Tensor x, int axis, const Dim& start, const Dim& count) {
  return prim::slice(x, with_extent(Shape(x.rank()), axis, start), Ints(x.rank(), 1),
                     with_extent(x.shape(), axis, count));
}

/// The reverse of a gather. The axes of the indices lie in g from `axis` on.
Tensor summed_at(Tensor indices, Tensor g, int axis, const Dim& extent) {
  const Dim count = element_count(indices.shape());
  const Shape shape = concatenated(concatenated(subshape(g.shape(), 0, axis), {count}),
                                   subshape(g.shape(), axis + indices.rank(), g.rank()));
  return in_f32(prim::reshape(g, shape), [&](Tensor terms) {
    const Tensor zeros = full(g.graph(), with_extent(shape, axis, extent), 0, terms.dtype());
    return prim::scatter(zeros, prim::reshape(indices, {count}), terms, axis, ScalarOp::add);
  });
}

/// The same for an index of each element.
Tensor summed_along(Tensor like, Tensor indices, Tensor g, int axis) {
  return in_f32(g, [&](Tensor terms) {
    return put_along_axis(full(g.graph(), like.shape(), 0, terms.dtype()), indices, terms, axis, "add");
  });
}

Tensor padded_back(Tensor x, SlicedCotangent part) {
  auto& [slice, g] = part;
  Shape before(x.rank()), after(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t step = slice.steps[axis];
    const Dim count = g.dim(axis);
    if (std::abs(step) > 1) {
      g = summed_at(prim::iota(x.graph(), count) * step + slice.starts[axis], g, axis, x.dim(axis));
      continue;
    }
    if (step < 0) g = flip(g, {axis});
    const Dim first = step < 0 ? slice.starts[axis] - count + 1 : slice.starts[axis];
    // An empty slice may start anywhere.
    const bool is_inside = provably_at_most(0, first) && provably_at_most(first + count, x.dim(axis));
    before[axis] = is_inside ? first : first * min(count, 1);
    after[axis] = x.dim(axis) - before[axis] - count;
  }
  return prim::pad(g, before, after, Scalar::integer(0, g.dtype()));
}

/// The concat of the parts, if they lie one after another along this axis and have all of the others.
std::optional<Tensor> joined_along(Tensor x, const std::vector<SlicedCotangent>& parts, int axis) {
  Tensors pieces;
  Dim end;
  const auto fill_up_to = [&](const Dim& start) {
    if (start != end)
      pieces.push_back(full(x.graph(), with_extent(x.shape(), axis, start - end), 0, x.dtype()));
  };
  for (const auto& [slice, g] : parts) {
    const Dim& start = slice.starts[axis];
    if (slice.steps != Ints(x.rank(), 1) || with_extent(g.shape(), axis, x.dim(axis)) != x.shape() ||
        !provably_at_most(end, start) || !provably_at_most(start + g.dim(axis), x.dim(axis)))
      return std::nullopt;
    fill_up_to(start);
    pieces.push_back(g);
    end = start + g.dim(axis);
  }
  fill_up_to(x.dim(axis));
  return prim::concat(pieces, axis);
}

/// Swaps the `count` axes that follow the first `batch` with all those after them.
Tensor with_groups_swapped(Tensor x, int batch, int count) {
  const Ints rest = axis_run(batch + count, x.rank() - batch - count);
  return transpose(x, concatenated(concatenated(axis_run(0, batch), rest), axis_run(batch, count)));
}

/// For each element, the product of the others along the axis. It divides by none, as one may be 0.
Tensor product_of_others(Tensor x, int axis) {
  const Tensor before = cumprod(x, axis, /*exclusive=*/true);
  return before * cumprod(x, axis, /*exclusive=*/true, /*reverse=*/true);
}

struct TensorDerivative : Backward {
  /// These have no real operand, or the backward pass takes them itself.
  template <typename Other>
    requires(std::same_as<Other, Input> || std::same_as<Other, Constant> || std::same_as<Other, Full> ||
             std::same_as<Other, Iota> || std::same_as<Other, Draw> || std::same_as<Other, Find> ||
             std::same_as<Other, Bitcast> || std::same_as<Other, Slice> || std::same_as<Other, If> ||
             std::same_as<Other, Loop> || std::same_as<Other, Composite> || std::same_as<Other, Result>)
  Cotangents operator()(const Other&) const {
    unreachable("this op has no derivative of its own");
  }

  Cotangents operator()(const Elementwise& op) const { return scalar_cotangents(op.op, *this); }
  Cotangents operator()(const Cast&) const { return {is_real(x[0].dtype()) ? cast(g, x[0].dtype()) : x[0]}; }
  Cotangents operator()(const Reshape&) const { return {prim::reshape(g, x[0].shape())}; }
  Cotangents operator()(const Expand&) const { return {reduce_as(g, x[0])}; }

  Cotangents operator()(const Transpose& op) const {
    Axes back(op.order.size());
    for (int axis = 0; axis < g.rank(); ++axis) back[op.order[axis]] = axis;
    return {prim::transpose(g, back)};
  }

  Cotangents operator()(const Window& op) const {
    const Dim extent = x[0].dim(op.axis);
    if (op.dilation == 1 && op.size == op.stride && op.count * op.size == extent)
      return {prim::reshape(g, x[0].shape())};
    const Tensor starts = unsqueeze(prim::iota(g.graph(), op.count) * op.stride, {1});
    return {summed_at(starts + prim::iota(g.graph(), op.size) * op.dilation, g, op.axis, extent)};
  }

  Cotangents operator()(const Pad& op) const {
    return {prim::slice(g, op.before, Ints(g.rank(), 1), x[0].shape())};
  }

  Cotangents operator()(const Concat& op) const {
    Cotangents parts;
    Dim start;
    for (const Tensor& piece : x) {
      parts.emplace_back(part_along(g, op.axis, start, piece.dim(op.axis)));
      start += piece.dim(op.axis);
    }
    return parts;
  }

  Cotangents operator()(const Gather& op) const {
    const Dim extent = x[0].dim(op.axis);
    return {summed_at(op.clamps ? clip(cast(x[1], DType::i64), 0, extent - 1) : x[1], g, op.axis, extent)};
  }

  Cotangents operator()(const Scatter& op) const {
    const Tensor data = x[0], indices = x[1], updates = x[2];
    const auto taken = [&](Tensor all) { return prim::gather(all, indices, op.axis); };
    const auto combined = [&](Tensor a, Tensor b, std::optional<ScalarOp> combine) {
      return prim::scatter(a, indices, b, op.axis, combine);
    };
    if (op.combine == ScalarOp::add) return {g, std::nullopt, taken(g)};
    if (!op.combine) {
      const Tensor order = prim::iota(g.graph(), indices.dim(0));
      const Tensor unwritten = full(g.graph(), {data.dim(op.axis)}, -1, DType::i64);
      const Tensor last = prim::scatter(unwritten, indices, order, 0, std::nullopt);
      const Tensor stays = along_axis(prim::gather(last, indices, 0) == order, op.axis, g.rank());
      return {where(along_axis(last < 0, op.axis, g.rank()), g, 0), std::nullopt, where(stays, taken(g), 0)};
    }
    const auto count = [&](Tensor in_data, Tensor in_updates) {
      const Tensor first = cast(in_data, g.dtype());
      return combined(first, cast(in_updates, g.dtype()), ScalarOp::add);
    };
    if (op.combine != ScalarOp::multiply) {
      const Tensor data_wins = data == y, update_wins = updates == taken(y);
      const Tensor share = g / maximum(count(data_wins, update_wins), 1);
      return {where(data_wins, share, 0), std::nullopt, where(update_wins, taken(share), 0)};
    }
    // Zeros are set apart from the product, so that nothing divides by one.
    const auto nonzero = [](Tensor v) { return where(v == 0, 1, v); };
    const auto only_zero = [](Tensor v) { return where(v == 0, v, 0); };
    const Tensors whole = {g * combined(nonzero(data), nonzero(updates), ScalarOp::multiply),
                           count(data == 0, updates == 0),
                           combined(only_zero(data), only_zero(updates), ScalarOp::add)};
    const auto of_others = [&](Tensor v, Tensor product, Tensor zeros, Tensor sum_of_zeros) {
      const Tensor others = zeros - cast(v == 0, v.dtype());
      const Tensor factor = where(others == 0, 1, where(others == 1, sum_of_zeros - only_zero(v), 0));
      return product / nonzero(v) * factor;
    };
    return {of_others(data, whole[0], whole[1], whole[2]), std::nullopt,
            of_others(updates, taken(whole[0]), taken(whole[1]), taken(whole[2]))};
  }

  Cotangents operator()(const Scan& op) const {
    if (op.op == ScalarOp::add) return {cumsum(g, op.axis, /*exclusive=*/false, /*reverse=*/true)};
    if (op.op != ScalarOp::multiply) {
      const Tensor winners = where(x[0] == y, coordinates(y, op.axis), 0);
      return {summed_along(y, prim::scan(ScalarOp::maximum, winners, op.axis), g, op.axis)};
    }
    const Tensors rows = {move_axis(x[0], op.axis, 0), move_axis(g, op.axis, 0)};
    const Tensor nothing = full(g.graph(), subshape(rows[0].shape(), 1, g.rank()), 0, g.dtype());
    const Tensor later = loop(g.graph(), {.trips = g.dim(op.axis), .reversed = true}, {nothing}, rows,
                              [](const Iteration& at) {
                                const Tensor total = at.carried[0] + at.slices[1];
                                return Tensors{total * at.slices[0], total};
                              })[1];
    const Tensor earlier = cumprod(x[0], op.axis, /*exclusive=*/true);
    return {earlier * move_axis(later, 0, op.axis)};
  }

  Cotangents operator()(const Sort& op) const {
    return {std::nullopt, summed_along(x[1], prim::sort(x[0], op.count), g, g.rank() - 1)};
  }

  Cotangents operator()(const Reduce& op) const {
    if (op.op == ScalarOp::add) return {prim::expand(g, x[0].shape())};
    if (op.op != ScalarOp::multiply) {
      const Tensor wins = x[0] == y;
      return {where(wins, g / prim::reduce(ScalarOp::add, cast(wins, g.dtype()), op.axes), 0)};
    }
    Tensor product = broadcast_to(g, x[0].shape()), rest = x[0];
    for (const int axis : op.axes) {
      product = product * product_of_others(rest, axis);
      rest = prim::reduce(ScalarOp::multiply, rest, {axis});
    }
    return {product};
  }

  Cotangents operator()(const Dot& op) const {
    const int batch = op.batch_rank, depth = op.contracted_rank;
    const int rows = x[0].rank() - batch - depth, columns = x[1].rank() - batch - depth;
    const Tensor of_a = prim::dot(g, with_groups_swapped(x[1], batch, depth), batch, columns);
    // For x @ transpose(w), the dot then gives the gradient of w as it is stored.
    const auto* turned = x[1].producer_as<Transpose>();
    if (turned && columns > 0 && turned->order.back() + 1 != x[1].rank()) {
      const Tensor swapped = prim::dot(with_groups_swapped(g, batch, rows), x[0], batch, rows);
      return {of_a, with_groups_swapped(swapped, batch, columns)};
    }
    return {of_a, prim::dot(with_groups_swapped(x[0], batch, rows), g, batch, rows)};
  }
};

}  // namespace

Cotangents primitive_cotangents(const Op& op, const Backward& at) {
  return std::visit(TensorDerivative{at}, op);
}

Tensor unsliced(Tensor x, std::vector<SlicedCotangent> parts) {
  for (int axis = 0; axis < x.rank() && parts.size() > 1; ++axis) {
    std::ranges::stable_sort(parts, {}, [&](const SlicedCotangent& part) {
      return part.slice.starts[axis].constant().value_or(max_extent);
    });
    if (const auto whole = joined_along(x, parts, axis)) return *whole;
  }
  Tensors padded;
  for (const SlicedCotangent& part : parts) padded.push_back(padded_back(x, part));
  return add_n(padded);
}

}  // namespace primfuse
