#include "decomp/subscript.h"

#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/indexing.h"
#include "decomp/indexing/positions.h"
#include "decomp/operands.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

using Subscripts = std::vector<Subscript>;

/// An assignment with a longer step changes so few elements that it scatters them.
constexpr int64_t longest_filled_step = 4;

bool takes_an_axis(const Subscript& item) { return !item.as<NewAxis>() && !item.as<Ellipsis>(); }
bool is_an_index(const Subscript& item) { return item.as<Dim>() || item.as<Tensor>(); }

int axes_taken(const Subscript& item) {
  const auto* index = item.as<Tensor>();
  return index && index->dtype() == DType::boolean ? index->rank() : takes_an_axis(item) ? 1 : 0;
}

/// With the indices of its true elements in the place of each mask.
Subscripts without_masks(Tensor x, const Subscripts& items) {
  int all_taken = 0, axis = 0;
  for (const Subscript& item : items) all_taken += axes_taken(item);
  Subscripts plain;
  for (const Subscript& item : items) {
    if (const auto* mask = item.as<Tensor>(); mask && mask->dtype() == DType::boolean) {
      for (const Tensor& index : indices_of_mask(x, axis, *mask)) plain.emplace_back(index);
    } else {
      plain.push_back(item);
    }
    axis += item.as<Ellipsis>() ? std::max(x.rank() - all_taken, 0) : axes_taken(item);
  }
  return plain;
}

/// With whole spans in the place of the ellipsis, or else at the end.
Subscripts for_each_axis(Tensor x, Subscripts items) {
  const auto is_ellipsis = [](const Subscript& item) { return item.as<Ellipsis>() != nullptr; };
  const int64_t taken = std::ranges::count_if(items, takes_an_axis);
  if (taken > x.rank()) fail("{} has {} axes, and got indices for {}", x.type(), x.rank(), taken);
  if (std::ranges::count_if(items, is_ellipsis) > 1) fail("an index may have only one ...");
  auto place = std::ranges::find_if(items, is_ellipsis);
  if (place != items.end()) place = items.erase(place);
  items.insert(place, x.rank() - taken, Span{});
  return items;
}

Dim position_on(Tensor x, int axis, const Dim& index) {
  Constraints& shapes = x.graph().constraints();
  const Dim extent = x.dim(axis);
  for (const auto& [low, high] : {std::pair(-extent, index), {index + 1, extent}})
    shapes.require_at_most(low, high, "the index {} is out of range for axis {} of {}", index, axis,
                           x.type());
  return index + min(max(-index, 0), 1) * extent;
}

/// The spans and the dims as one slice, which keeps each axis.
Slice box_of(Tensor x, const Subscripts& items) {
  Slice box{Shape(x.rank()), Ints(x.rank(), 1), x.shape()};
  constexpr int64_t beyond = 2 * max_extent;
  int axis = 0;
  for (const Subscript& item : items) {
    if (const auto* span = item.as<Span>()) {
      const bool forwards = span->step > 0;
      const Tensor part = slice(x, {axis}, {span->start.value_or(forwards ? 0 : -1)},
                                {span->stop.value_or(forwards ? beyond : -beyond)}, {span->step});
      box.starts[axis] = part.producer_as<Slice>()->starts[axis];
      box.steps[axis] = part.producer_as<Slice>()->steps[axis];
      box.shape[axis] = part.dim(axis);
    } else if (const auto* index = item.as<Dim>()) {
      box.starts[axis] = position_on(x, axis, *index);
      box.shape[axis] = 1;
    }
    axis += takes_an_axis(item) ? 1 : 0;
  }
  return box;
}

/// Of the box, without the axes that a dim picks from, and with the new ones. Notes where the tensors apply.
Shape shape_after(const Shape& box, const Subscripts& items, Ints& indexed) {
  Shape shape;
  auto extent = box.begin();
  for (const Subscript& item : items) {
    if (item.as<Tensor>()) indexed.push_back(std::ssize(shape));
    if (!item.as<Dim>()) shape.push_back(item.as<NewAxis>() ? 1 : *extent);
    if (takes_an_axis(item)) ++extent;
  }
  return shape;
}

/// The axes of the broadcast indices take the place `first` in the result.
Tensor gathered(Tensor x, const Ints& axes, const Tensors& indices, int64_t first) {
  Ints order = axis_run(0, x.rank());
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) != 0; });
  order.insert(order.begin() + first, axes.begin(), axes.end());
  if (!std::ranges::is_sorted(order)) x = transpose(x, order);
  if (indices.size() == 1) return gather(x, indices[0], first);
  Tensor offset = checked_indices(indices[0], x.dim(static_cast<int>(first)));
  for (size_t i = 1; i < indices.size(); ++i) {
    const Dim extent = x.dim(static_cast<int>(first + i));
    offset = offset * extent + checked_indices(indices[i], extent);
  }
  return gather(flatten(x, first, first + std::ssize(axes) - 1), offset, first);
}

/// Whether a coordinate of the axis is one of the box's. It broadcasts to x.
Tensor is_within(const Slice& box, Tensor x, int axis) {
  const Tensor offset = cast(coordinates(x, axis), DType::i32) - box.starts[axis];
  const int64_t step = box.steps[axis];
  const Tensor begun = offset >= 0, count = step == 1 ? offset : offset / step;
  const Tensor within = begun & (count < box.shape[axis]);
  return step == 1 ? within : within & (count * step == offset);
}

/// Puts each element at its place in the box, within a tensor of this shape. Other places get any value.
Tensor moved_to(const Slice& box, Tensor x, Shape shape) {
  Shape before(x.rank()), after(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) {
      shape[axis] = 1;
      continue;
    }
    if (box.steps[axis] != 1) x = flatten(stack(Tensors(box.steps[axis], x), axis + 1), axis, axis + 1);
    // An empty box may start beyond the end.
    before[axis] = box.starts[axis];
    after[axis] = max(shape[axis] - before[axis] - x.dim(axis), 0);
  }
  return prim::slice(prim::pad(x, before, after, Scalar::integer(0, x.dtype())), Shape(x.rank()),
                     Ints(x.rank(), 1), shape);
}

}  // namespace

Tensor subscript(Tensor x, const Subscripts& written) {
  const Subscripts items = without_masks(x, written);
  Tensors indices;
  for (const Subscript& item : items) {
    const auto* index = item.as<Tensor>();
    if (index && !is_integer(index->dtype())) fail("indices must be integers, got {}", index->type());
    if (index) indices.push_back(*index);
  }
  const Subscripts each = for_each_axis(x, items);
  const Slice box = box_of(x, each);
  Ints indexed;
  const Shape shape = shape_after(box.shape, each, indexed);
  Tensor part = prim::slice(x, box.starts, box.steps, box.shape);
  if (shape != part.shape()) part = prim::reshape(part, shape);
  if (indices.empty()) return part;
  // NumPy puts the axes of the indices first, unless all indices stand side by side.
  const auto after_run = std::find_if_not(std::ranges::find_if(items, is_an_index), items.end(), is_an_index);
  return gathered(part, indexed, indices, std::none_of(after_run, items.end(), is_an_index) ? indexed[0] : 0);
}

Tensor with_assigned(Tensor x, const Subscripts& written, Tensor values) {
  if (values.dtype() != x.dtype()) fail("cannot assign {} to a part of {}: cast it", values.type(), x.type());
  const auto* mask = written.size() == 1 ? written[0].as<Tensor>() : nullptr;
  if (mask && mask->dtype() == DType::boolean && values.rank() == 0 && mask->rank() <= x.rank())
    return index_put(x, {require_shape(*mask, subshape(x.shape(), 0, mask->rank()), "the mask")}, values);
  const Subscripts items = without_masks(x, written);
  const Subscripts each = for_each_axis(x, items);
  const Slice box = box_of(x, each);
  const Tensor targets =
      subscript(prim::reshape(prim::iota(x.graph(), element_count(x.shape())), x.shape()), items);
  const Tensor all_values = broadcast_to(values, targets.shape());
  const auto is_tensor = [](const Subscript& item) { return item.as<Tensor>() != nullptr; };
  if (std::ranges::any_of(items, is_tensor) ||
      std::ranges::any_of(box.steps, [](int64_t step) { return step < 0 || step > longest_filled_step; }))
    return prim::reshape(scatter(flatten(x, 0, -1), targets, all_values, 0), x.shape());

  // A box needs no scatter, and so it fuses into a stencil. What is broadcast needs no moving either.
  const Shape given = concatenated(Shape(targets.rank() - values.rank(), 1), values.shape());
  Shape shape, wanted = targets.shape();
  size_t next = 0;
  for (const Subscript& item : each) {
    if (!item.as<Dim>() && given[next++] == 1) wanted[next - 1] = 1;
    if (takes_an_axis(item)) shape.push_back(item.as<Dim>() ? 1 : wanted[next - 1]);
  }
  Tensor result = moved_to(box, prim::reshape(broadcast_to(values, wanted), shape), x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (box.starts[axis] != 0 || box.shape[axis] != x.dim(axis))
      result = where(is_within(box, x, axis), result, x);
  }
  return broadcast_to(result, x.shape());
}

}  // namespace primfuse
