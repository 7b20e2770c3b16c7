#include <algorithm>
#include <tuple>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

/// The extent that is -1, if one is.
Dim* inferred_extent(std::vector<Dim>& extents) {
  if (std::ranges::count(extents, -1) > 1) fail("only one extent may be -1, got {}", extents);
  const auto found = std::ranges::find(extents, -1);
  return found == extents.end() ? nullptr : &*found;
}

/// A bound of a slice, counted from the start of its axis and limited to [low, extent + low].
Dim clamped_bound(const Dim& bound, const Dim& extent, int64_t low) {
  // Exporters write "to the end" as the limits of int64, where arithmetic would overflow.
  if (bound.range().low > max_extent) return extent + low;
  if (bound.range().high < -max_extent) return low;
  if (provably_at_most(0, bound)) return min(bound, extent + low);
  if (provably_at_most(bound, -1)) return max(bound + extent, low);
  const Dim is_negative = min(max(-bound, 0), 1);
  return min(max(bound + is_negative * extent, low), extent + low);
}

/// The start and the end of a slice that runs forwards. They are clamped only where its length needs that, as
/// an empty slice may start anywhere. So x[:-2], x[1:-1] and x[2:] get one length and constant starts.
std::pair<Dim, Dim> forward_bounds(const Dim& start, const Dim& end, const Dim& extent) {
  const auto is_moderate = [](const Dim& bound) {
    return bound.range().low >= -max_extent && bound.range().high <= max_extent;
  };
  const bool start_stays = !extent.constant() && is_moderate(start) && start.constant() >= 0;
  const Dim first = start_stays ? start : clamped_bound(start, extent, 0);
  if (!is_moderate(end)) return {first, clamped_bound(end, extent, 0)};
  if (provably_at_most(end, -1)) return {first, end + extent};
  // Where n - 1 is negative, it would count from the end. That changes nothing if the slice stays empty.
  const auto short_by = (extent - end).constant();
  return {first,
          short_by >= 0 && provably_at_most(*short_by - 2, first) ? end : clamped_bound(end, extent, 0)};
}

/// How many of start, start + step, ... come before `end`.
Dim step_count(const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) fail("the step cannot be 0");
  return max(step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -Dim(step)), 0);
}

/// Older Paddle programs have a second result, xshape, that only training reads.
template <auto Op, typename... Attributes>
std::tuple<Tensor, std::optional<Tensor>> with_empty_xshape(Tensor x, Attributes... attributes) {
  return {Op(x, attributes...), std::nullopt};
}

Tensor numel(Tensor x) { return full(x.graph(), {}, element_count(x.shape()), DType::i64); }

/// A `num` other than 0 states the extent of the axis, which may then be dynamic.
Tensors unstack(Tensor x, int64_t axis, int64_t num) {
  const int along = resolve_axis(axis, x.rank());
  if (num == 0) return unbind(x, along);
  x.graph().constraints().require_equal(x.dim(along), num, "num must be the extent of axis {} of {}, got {}",
                                        along, x.type(), num);
  Shape shape = x.shape();
  shape[along] = num;
  return unbind(prim::reshape(x, shape), along);
}

Tensor full_like_as(Tensor x, const TensorLike& value, std::optional<DType> dtype) {
  return full(x.graph(), x.shape(), as_lone_value(value), dtype.value_or(x.dtype()));
}

Tensor arange_rule(Graph& graph, const Dim& start, const std::optional<Dim>& end, int64_t step, DType dtype) {
  return arange(graph, end ? start : 0, end.value_or(start), step, dtype);
}

}  // namespace

Tensor vector_of(Graph& graph, const std::vector<Dim>& dims) {
  if (const auto values = constant_values(dims)) {
    Array array(DType::i64, {std::ssize(dims)});
    for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::integer((*values)[i]));
    return prim::constant(graph, array);
  }
  Tensors elements;
  for (const Dim& dim : dims) elements.push_back(full(graph, {1}, dim, DType::i64));
  return concat(elements);
}

Tensor shape_of(Tensor x) { return vector_of(x.graph(), x.shape()); }

Tensor arange(Graph& graph, const Dim& start, const Dim& end, int64_t step, DType dtype) {
  Tensor values = prim::iota(graph, step_count(start, end, step));
  if (step != 1) values = values * step;
  if (start != 0) values = values + start;
  return cast(values, dtype);
}

Tensor reshape(Tensor x, Shape shape, bool allow_zero) {
  const Shape asked = shape;
  for (int axis = 0; axis < std::ssize(shape) && !allow_zero; ++axis) {
    if (shape[axis] != 0) continue;
    if (axis >= x.rank()) fail("the 0 in {} copies axis {}, which {} lacks", asked, axis, x.type());
    shape[axis] = x.dim(axis);
  }
  if (Dim* inferred = inferred_extent(shape)) {
    *inferred = 1;
    const Dim count = element_count(x.shape());
    const Dim others = x.graph().constraints().canonical(element_count(shape));
    if (others == 0)
      fail("cannot reshape {} to {}: beside an extent of 0, -1 could be anything", x.type(), asked);
    const std::optional<Dim> exact = exact_quotient(count, others);
    *inferred = exact ? *exact : floor_div(count, others);
    x.graph().constraints().require_equal(count, *inferred * others, "cannot reshape {} to {}", x.type(),
                                          asked);
  }
  return prim::reshape(x, shape);
}

Tensor flatten(Tensor x, int64_t start_axis, int64_t stop_axis) {
  if (x.rank() == 0) return prim::reshape(x, {1});
  const int first = resolve_axis(start_axis, x.rank());
  const int last = resolve_axis(stop_axis, x.rank());
  if (first > last) fail("start_axis {} comes after stop_axis {} in {}", start_axis, stop_axis, x.type());
  const Shape shape = x.shape();
  Shape merged = subshape(shape, 0, first);
  merged.push_back(element_count(subshape(shape, first, last + 1)));
  return prim::reshape(x, concatenated(merged, subshape(shape, last + 1, x.rank())));
}

Tensor squeeze(Tensor x, const Ints& axes) {
  Axes dropped;
  for (const int axis : resolve_axes(x, axes)) {
    const Dim extent = x.dim(axis);
    if (axes.empty() ? extent != 1 : provably_different(extent, 1)) continue;
    x.graph().constraints().require_equal(extent, 1, "cannot drop axis {} of {}", axis, x.type());
    dropped.push_back(axis);
  }
  return prim::reshape(x, without_axes(x.shape(), dropped));
}

Tensor unsqueeze(Tensor x, const Ints& axes) { return prim::reshape(x, with_unit_axes(x.shape(), axes)); }

Tensor transpose(Tensor x, const Ints& perm) {
  Axes order;
  for (const int64_t axis : perm) order.push_back(resolve_axis(axis, x.rank()));
  return prim::transpose(x, order);
}

Tensor expand(Tensor x, Shape shape) {
  for (int from_end = 1; from_end <= std::min<int>(x.rank(), shape.size()); ++from_end) {
    Dim& extent = shape[shape.size() - from_end];
    if (extent == -1) extent = x.dim(-from_end);
  }
  return broadcast_to(x, shape);
}

Tensor slice(Tensor x, const Ints& axes, const std::vector<Dim>& starts, const std::vector<Dim>& ends,
             const Ints& strides) {
  const size_t count = axes.size();
  if (starts.size() != count || ends.size() != count || (!strides.empty() && strides.size() != count)) {
    fail("needs a start, an end and any stride for each of the axes [{}], got {}, {} and [{}]", joined(axes),
         starts, ends, joined(strides));
  }
  if (count > 0 && resolve_axes(x, axes).size() != count) {
    fail("needs distinct axes of {}, got [{}]", x.type(), joined(axes));
  }
  const Constraints& shapes = x.graph().constraints();
  std::vector<Dim> first(x.rank(), 0);
  Ints steps(x.rank(), 1);
  Shape shape = x.shape();
  for (size_t i = 0; i < count; ++i) {
    const int axis = resolve_axis(axes[i], x.rank());
    if (!strides.empty()) steps[axis] = std::clamp(strides[i], -max_extent, max_extent);
    Dim end = shapes.canonical(ends[i]);
    first[axis] = shapes.canonical(starts[i]);
    std::tie(first[axis], end) = steps[axis] > 0 ? forward_bounds(first[axis], end, shape[axis])
                                                 : std::pair(clamped_bound(first[axis], shape[axis], -1),
                                                             clamped_bound(end, shape[axis], -1));
    shape[axis] = step_count(first[axis], end, steps[axis]);
  }
  return prim::slice(x, first, steps, shape);
}

Tensors split(Tensor x, std::vector<Dim> sections, int64_t axis) {
  const int along = resolve_axis(axis, x.rank());
  Dim total = 0;
  for (const Dim& section : sections) total += section;
  if (Dim* rest = inferred_extent(sections)) {
    *rest = x.dim(along) - (total + 1);
  } else {
    x.graph().constraints().require_equal(total, x.dim(along), "the sections {} must add up to axis {} of {}",
                                          sections, along, x.type());
  }
  Tensors pieces;
  std::vector<Dim> starts(x.rank(), 0);
  Shape shape = x.shape();
  for (const Dim& section : sections) {
    shape[along] = section;
    pieces.push_back(prim::slice(x, starts, Ints(x.rank(), 1), shape));
    starts[along] += section;
  }
  return pieces;
}

Tensors split_with_num(Tensor x, int64_t num, int64_t axis) {
  constexpr int64_t max_pieces = 65536;
  if (num < 1 || num > max_pieces) fail("num must be from 1 to {}, got {}", max_pieces, num);
  return split(x, std::vector<Dim>(num, floor_div(x.dim(resolve_axis(axis, x.rank())), num)), axis);
}

Tensor concat(const Tensors& pieces, int64_t axis) {
  if (pieces.empty()) fail("needs at least one tensor, got []");
  const int along = resolve_axis(axis, pieces[0].rank());
  return pieces.size() == 1 ? pieces[0] : prim::concat(pieces, along);
}

Tensor stack(const Tensors& pieces, int64_t axis) {
  Tensors layers;
  for (const Tensor& piece : pieces) {
    const auto message = [&] {
      return fmt::format("needs tensors of one dtype and shape, got {} and {}", pieces[0].type(),
                         piece.type());
    };
    if (piece.dtype() != pieces[0].dtype() || piece.rank() != pieces[0].rank()) fail("{}", message());
    for (int other = 0; other < piece.rank(); ++other) {
      piece.graph().constraints().require(Constraint::Kind::equal, pieces[0].dim(other), piece.dim(other),
                                          message);
    }
    layers.push_back(unsqueeze(piece, {axis}));
  }
  return concat(layers, axis);
}

Tensors unbind(Tensor x, int64_t axis) {
  const int along = resolve_axis(axis, x.rank());
  const std::optional<int64_t> count = x.dim(along).constant();
  if (!count) fail("needs a constant extent along axis {} of {}: pin it with --dim", along, x.type());
  Tensors pieces = *count == 0 ? Tensors{} : split_with_num(x, *count, along);
  for (Tensor& piece : pieces) piece = squeeze(piece, {along});
  return pieces;
}

Tensor gather(Tensor x, Tensor index, int64_t axis) {
  return prim::gather(x, index, resolve_axis(axis, x.rank()));
}

Tensor assign_value(Graph& graph, const Ints& shape, DType dtype, const std::vector<Scalar>& values) {
  return prim::constant(graph, Array::of(dtype, shape, values));
}

Tensor linspace(Tensor start, Tensor stop, const Dim& count, DType dtype) {
  start.graph().constraints().require_at_most(0, count, "cannot make {} numbers", count);
  const auto wide = [&](Tensor x) { return cast(cast(reshape(x, {}), dtype), DType::f64); };
  const Tensor along = arange(start.graph(), 0, count, 1, DType::f64);
  return cast(wide(start) + along * (wide(stop) - wide(start)) / max(count - 1, 1), dtype);
}

Tensors broadcast_tensors(const Tensors& inputs) {
  Shape shape;
  for (const Tensor& x : inputs) shape = broadcast_shapes(x.graph(), shape, x.shape());
  Tensors results;
  for (const Tensor& x : inputs) results.push_back(broadcast_to(x, shape));
  return results;
}

void add_shape_rules(Rules& rules) {
  rules.add("shape", shape_of, "input");
  rules.add("numel", numel, "x");
  rules.add("full", full, "shape", "value", arg("dtype") = DType::f32);
  rules.add("full_like", full_like_as, "x", "value", "dtype");
  rules.add("arange", arange_rule, "start", "end", arg("step") = 1, arg("dtype") = DType::i64);
  rules.add("reshape", reshape, "x", "shape", arg("allow_zero") = false);
  rules.add("flatten", &with_empty_xshape<flatten, int64_t, int64_t>, "x", arg("start_axis") = 1,
            arg("stop_axis") = 1);
  rules.add("squeeze", &with_empty_xshape<squeeze, const Ints&>, "x", arg("axis") = Ints{});
  rules.add("unsqueeze", &with_empty_xshape<unsqueeze, const Ints&>, "x", arg("axis") = Ints{});
  rules.add("transpose", transpose, "x", "perm");
  rules.add("expand", expand, "x", "shape");
  rules.add("strided_slice", slice, "x", "axes", "starts", "ends", "strides");
  rules.add("split", split, "x", "sections", arg("axis") = 0);
  rules.add("split_with_num", split_with_num, "x", "num", arg("axis") = 0);
  rules.add("concat", concat, "x", arg("axis") = 0);
  rules.add("stack", stack, "x", arg("axis") = 0);
  rules.add("unbind", unbind, "input", arg("axis") = 0);
  rules.add("unstack", unstack, "x", arg("axis") = 0, arg("num") = 0);
  rules.add("gather", gather, "x", "index", arg("axis") = 0);
  rules.add("assign_value", assign_value, "shape", "dtype", "values");
  rules.add("linspace", linspace, "start", "stop", "number", arg("dtype") = DType::f32);
  rules.add("broadcast_tensors", broadcast_tensors, "input");
}

}  // namespace primfuse
