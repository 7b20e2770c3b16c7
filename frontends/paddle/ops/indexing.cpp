// Ops that choose, move or replace elements.

#include <algorithm>

#include "decomp/indexing/positions.h"
#include "decomp/indexing/scatter.h"
#include "decomp/ops.h"
#include "decomp/shapes/padding.h"
#include "decomp/shapes/rearrange.h"
#include "frontends/paddle/ops.h"

namespace primfuse::paddle {
namespace {

/// The bounds of a slice are one vector, or a list of scalars.
Tensors elements_of(const Tensors& bounds) {
  Tensors elements;
  for (const Tensor& part : bounds) {
    const Tensor flat = flatten(part, 0, -1);
    const auto count = flat.dim(0).constant();
    if (!count || *count > max_rank) fail("needs a short vector of bounds, got {}", part.type());
    for (int64_t i = 0; i < *count; ++i) elements.push_back(reshape(slice(flat, {0}, {i}, {i + 1}), {}));
  }
  return elements;
}

/// An axis that `x[i]` drops has one element, so there the start may be data.
Tensor sliced(Tensor x, const Ints& axes, const Tensors& start_list, const Tensors& end_list,
              const Ints& steps, const Ints& dropped) {
  const Tensors starts = elements_of(start_list);
  const Tensors ends = elements_of(end_list);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    fail("needs a start, an end and a step for each of {} axes", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (std::ranges::count(dropped, axes[i]) != 0) {
      x = gather(x, reshape(starts[i], {1}), axes[i]);
    } else {
      x = slice(x, {axes[i]}, {glue::unpack<Dim>(x.graph(), {"a start", starts[i]})},
                {glue::unpack<Dim>(x.graph(), {"an end", ends[i]})}, {steps[i]});
    }
  }
  return dropped.empty() ? x : squeeze(x, dropped);
}

Tensor slice_op(Tensor x, const Ints& axes, const Tensors& starts, const Tensors& ends, const Ints& dropped) {
  return sliced(x, axes, starts, ends, Ints(axes.size(), 1), dropped);
}

Tensor strided_slice(Tensor x, const Ints& axes, const Tensors& starts, const Tensors& ends,
                     const Ints& steps) {
  return sliced(x, axes, starts, ends, steps, {});
}

/// `x[...] = values`
Tensor set_value_with_tensor(Tensor x, Tensor values, const Tensors& starts, const Tensors& ends,
                             const Ints& steps, const Ints& axes, const Ints& dropped, const Ints& added) {
  const Tensor places = reshape(arange(x.graph(), 0, element_count(x.shape())), x.shape(), true);
  const Tensor targets = unsqueeze(sliced(places, axes, starts, ends, steps, dropped), added);
  while (values.rank() > targets.rank()) values = squeeze(values, {0});
  return reshape(scatter(flatten(x, 0, -1), targets, broadcast_to(values, targets.shape()), 0), x.shape(),
                 true);
}

Tensor set_value(Tensor x, const Tensors& starts, const Tensors& ends, const Ints& steps, const Ints& axes,
                 const Ints& dropped, const Ints& added, const Ints& shape,
                 const std::vector<Scalar>& values) {
  const Tensor constant = x.graph().add(Constant{Array::of(x.dtype(), shape, values)});
  return set_value_with_tensor(x, constant, starts, ends, steps, axes, dropped, added);
}

/// An index of [n, 1] counts as [n].
Tensor as_vector(Tensor index) {
  return index.rank() == 2 && index.dim(1) == 1 ? squeeze(index, {1}) : index;
}

Tensor gather_op(Tensor x, Tensor index, int64_t axis) { return call("gather", x, as_vector(index), axis); }
Tensor gather_nd_op(Tensor x, Tensor index) { return gather_nd(x, index, 0); }

/// Without `overwrite`, a row becomes the sum of its updates alone.
Tensor scatter_op(Tensor x, Tensor index, Tensor updates, bool overwrite) {
  if (overwrite) return scatter(x, as_vector(index), updates, 0);
  return scatter(scatter(x, as_vector(index), full_like(updates, 0), 0), as_vector(index), updates, 0,
                 ScalarOp::add);
}

Tensor scatter_nd_add(Tensor x, Tensor index, Tensor updates) {
  return scatter_nd(x, index, updates, ScalarOp::add);
}

Tensor put_along_axis(Tensor x, Tensor index, Tensor values, int axis, const std::string& reduce,
                      bool include_self) {
  require_choice("reduce", reduce, {"assign", "add", "mul", "multiply", "amax", "amin"});
  const Tensor updates = slice(values, axis_run(0, values.rank()), Shape(values.rank()), index.shape());
  if (reduce == "assign") return scatter_elements(x, index, updates, axis);
  const ScalarOp op = reduce == "add"    ? ScalarOp::add
                      : reduce == "amax" ? ScalarOp::maximum
                      : reduce == "amin" ? ScalarOp::minimum
                                         : ScalarOp::multiply;
  if (!include_self) x = scatter_elements(x, index, full_like(updates, identity_of(op, x.dtype())), axis);
  return scatter_elements(x, index, updates, axis, op);
}

Tensor index_put(Tensor x, const Tensors& indices, Tensor value, bool accumulate) {
  if (indices.size() == 1 && indices[0].dtype() == DType::boolean && element_count(value.shape()) == 1) {
    const Tensor mask = unsqueeze(indices[0], Ints(std::max(x.rank() - indices[0].rank(), 0), -1));
    return where(mask, accumulate ? x + reshape(value, {}) : reshape(value, {}), x);
  }
  if (indices.empty() || std::ssize(indices) > x.rank() ||
      std::ranges::count(indices, DType::boolean, &Tensor::dtype))
    fail(
        "needs integer indices, or one mask and one value: the count of what a mask selects depends on data");
  const Tensors together = broadcast_together({indices.begin(), indices.end()});
  const Shape shape = concatenated(together[0].shape(), subshape(x.shape(), indices.size(), x.rank()));
  return scatter_nd(x, stack(together, -1), broadcast_to(value, shape),
                    accumulate ? std::optional(ScalarOp::add) : std::nullopt);
}

Tensor index_add(Tensor x, Tensor index, Tensor terms, int64_t axis) {
  return scatter(x, index, terms, axis, ScalarOp::add);
}

/// The diagonal takes the place of the two axes, after the others.
Tensor diagonal(Tensor x, int offset, int64_t row_axis, int64_t column_axis) {
  const int row = resolve_axis(row_axis, x.rank());
  const int column = resolve_axis(column_axis, x.rank());
  if (row == column) fail("needs two different axes, got {} and {}", row_axis, column_axis);
  const int64_t top = std::max<int64_t>(-int64_t{offset}, 0);
  const int64_t left = std::max<int64_t>(offset, 0);
  const Dim length = max(min(x.dim(row) - top, x.dim(column) - left), 0);
  const Tensor matrices = move_axis(move_axis(x, row, -1), column - (column > row ? 1 : 0), -1);
  const Tensor along = arange(x.graph(), 0, length);
  return gather(flatten(matrices, -2, -1), (along + top) * x.dim(column) + along + left, -1);
}

Tensor trace(Tensor x, int offset, int64_t row_axis, int64_t column_axis) {
  return sum(diagonal(x, offset, row_axis, column_axis), {-1});
}

Tensor masked_fill(Tensor x, Tensor mask, Tensor value) { return where(mask, cast(value, x.dtype()), x); }

Tensor roll(Tensor x, const std::vector<Dim>& shifts, const Ints& axes) {
  if (axes.empty()) return reshape(roll(flatten(x, 0, -1), shifts, {0}), x.shape(), true);
  if (shifts.size() != axes.size()) fail("needs a shift for each of {} axes, got {}", axes.size(), shifts);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim extent = x.dim(resolve_axis(axes[i], x.rank()));
    x = gather(x, remainder(arange(x.graph(), 0, extent) - shifts[i], extent), axes[i]);
  }
  return x;
}

Tensor tile_op(Tensor x, const std::vector<Dim>& repeats) {
  const int rank = std::max<int>(x.rank(), static_cast<int>(repeats.size()));
  return tile(unsqueeze(x, Ints(rank - x.rank(), 0)), concatenated(Shape(rank - repeats.size(), 1), repeats));
}

Tensor expand_as(Tensor x, std::optional<Tensor> like, const Shape& shape) {
  return like ? broadcast_to(x, like->shape()) : expand(x, shape);
}

Tensor pad_op(Tensor x, const Shape& amounts, Tensor value) {
  Padding padding;
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 ? padding.after : padding.before).push_back(amounts[i]);
  return pad(x, padding, value);
}

/// The amounts start with the last spatial axis.
Tensor pad3d(Tensor x, const Shape& amounts, const std::string& mode, Scalar value,
             const std::string& data_format) {
  require_choice("mode", mode, {"constant", "reflect", "replicate", "circular"});
  if (amounts.size() != 6) fail("needs 6 amounts, got {}", amounts);
  Padding padding{Shape(5), Shape(5)};
  const size_t last = data_format.ends_with('C') ? 3 : 4;
  for (size_t i = 0; i < amounts.size(); ++i)
    (i % 2 ? padding.after : padding.before)[last - i / 2] = amounts[i];
  if (mode == "constant") return pad(x, padding, value.cast(x.dtype()));
  return pad(x, padding,
             mode == "reflect"     ? Border::reflect
             : mode == "replicate" ? Border::edge
                                   : Border::wrap);
}

}  // namespace

void add_indexing_ops(Rules& ops) {
  ops.add("slice", slice_op, "input", "axes", "starts", "ends", "decrease_axis");
  ops.add("strided_slice", strided_slice, "x", "axes", "starts", "ends", "strides");
  ops.add("set_value", set_value, "x", "starts", "ends", "steps", "axes", "decrease_axes", "none_axes",
          "shape", "values");
  ops.add("set_value_with_tensor", set_value_with_tensor, "x", "values", "starts", "ends", "steps", "axes",
          "decrease_axes", "none_axes");
  ops.add("gather", gather_op, "x", "index", arg("axis") = 0);
  ops.add("gather_nd", gather_nd_op, "x", "index");
  ops.add("take_along_axis", gather_elements, "arr", "indices", "axis");
  ops.add("scatter", scatter_op, "x", "index", "updates", "overwrite");
  ops.add("scatter_nd_add", scatter_nd_add, "x", "index", "updates");
  ops.add("put_along_axis", put_along_axis, "arr", "indices", "values", "axis", "reduce", "include_self");
  ops.add("index_put", index_put, "x", "indices", "value", "accumulate");
  ops.add("index_add", index_add, "x", "index", "add_value", "axis");
  ops.add("diagonal", diagonal, "x", "offset", "axis1", "axis2");
  ops.add("trace", trace, "x", "offset", "axis1", "axis2");
  ops.add("masked_fill", masked_fill, "x", "mask", "value");
  ops.add("flip", flip, "x", "axis");
  ops.add("roll", roll, "x", "shifts", "axis");
  ops.add("tile", tile_op, "x", "repeat_times");
  ops.add("repeat_interleave", repeat_each, "x", "repeats", "axis");
  ops.add("expand_as", expand_as, "x", "y", "target_shape");
  ops.add("tril", tril, "x", "diagonal");
  ops.add("triu", triu, "x", "diagonal");
  ops.add("pad", pad_op, "x", "paddings", "pad_value");
  ops.add("pad3d", pad3d, "x", "paddings", "mode", "pad_value", "data_format");
}

}  // namespace primfuse::paddle
