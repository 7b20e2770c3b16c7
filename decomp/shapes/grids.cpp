#include <algorithm>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/indexing/positions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

Tensor with_diagonal(Tensor vector, int64_t offset, Scalar padding) {
  const int64_t above = std::max<int64_t>(-offset, 0);
  const int64_t below = std::max<int64_t>(offset, 0);
  const Dim length = vector.dim(0);
  const Tensor on_diagonal = eye(vector.graph(), length, length + above + below, DType::boolean, below);
  const Tensor rows = where(on_diagonal, unsqueeze(vector, {1}), padding);
  return offset == 0 ? rows : prim::pad(rows, {above, 0}, {below, 0}, padding);
}

/// Paddle passes the sizes of eye in the dtype of its result.
Dim size_from(Graph& graph, const char* name, const TensorLike& size) {
  if (const Tensor* x = size.tensor()) return glue::unpack<Dim>(graph, {name, cast(*x, DType::i64)});
  return glue::unpack<Dim>(graph, {name, std::visit([](const auto& n) { return ArgValue(n); }, size.value)});
}

Tensor eye_rule(Graph& graph, const TensorLike& num_rows, const TensorLike& num_columns,
                std::optional<DType> dtype, int64_t offset) {
  const Dim rows = size_from(graph, "num_rows", num_rows);
  const Dim columns = size_from(graph, "num_columns", num_columns);
  return eye(graph, rows, columns == -1 ? rows : columns, dtype.value_or(DType::f32), offset);
}

}  // namespace

Tensor eye(Graph& graph, const Dim& rows, const Dim& columns, DType dtype, int64_t offset) {
  const Tensor frame = full(graph, {rows, columns}, 0, dtype);
  return cast(equal(diagonal_offsets(frame), offset), dtype);
}

Tensor diag(Tensor x, int offset, double padding_value) {
  if (x.rank() > 2) fail("needs a vector or a matrix, got {}", x.type());
  if (x.rank() == 2) return diagonal(x, offset);
  return with_diagonal(flatten(x, 0, -1), offset, Scalar::real(padding_value, x.dtype()));
}

Tensors meshgrid(const Tensors& inputs) {
  if (inputs.empty()) fail("needs at least one tensor, got []");
  Shape shape;
  for (const Tensor& x : inputs) {
    if (x.rank() > 1 || x.dtype() != inputs[0].dtype()) {
      fail("needs vectors of one dtype, got {} and {}", inputs[0].type(), x.type());
    }
    shape.push_back(element_count(x.shape()));
  }
  const int rank = static_cast<int>(shape.size());
  Tensors grids;
  for (int axis = 0; axis < rank; ++axis) {
    grids.push_back(broadcast_to(along_axis(flatten(inputs[axis], 0, -1), axis, rank), shape));
  }
  return grids;
}

Tensor diagonal(Tensor x, int offset, int64_t row_axis, int64_t column_axis) {
  const int row = resolve_axis(row_axis, x.rank());
  const int column = resolve_axis(column_axis, x.rank());
  if (row == column) fail("needs two different axes, got {} and {}", row_axis, column_axis);
  const int64_t top = std::max<int64_t>(-int64_t{offset}, 0);
  const int64_t left = std::max<int64_t>(offset, 0);
  const Dim width = x.dim(column);
  const Tensor steps = prim::iota(x.graph(), max(min(x.dim(row) - top, width - left), 0)) * (width + 1);
  const Tensor matrices = move_axis(move_axis(x, row, -1), column - (column > row ? 1 : 0), -1);
  return gather(flatten(matrices, -2, -1), steps + (top * width + left), -1);
}

Tensor triu(Tensor x, const TensorLike& diagonal) {
  return where(greater_equal(diagonal_offsets(x), diagonal), x, 0);
}

Tensor tril(Tensor x, const TensorLike& diagonal) {
  return where(less_equal(diagonal_offsets(x), diagonal), x, 0);
}

Tensor sequence_mask(Tensor lengths, const Dim& limit, DType dtype) {
  if (limit.constant().value_or(0) < 0) fail("needs maxlen: without it, the shape depends on data");
  return cast(less_than(arange(lengths.graph(), 0, limit, 1, lengths.dtype()), unsqueeze(lengths, {-1})),
              dtype);
}

void add_grid_rules(Rules& rules) {
  rules.add("eye", eye_rule, "num_rows", arg("num_columns") = -1, arg("dtype") = DType::f32,
            arg("offset") = 0);
  rules.add("diag", diag, "x", arg("offset") = 0, arg("padding_value") = 0.0);
  rules.add("meshgrid", meshgrid, "inputs");
  rules.add("diagonal", diagonal, "x", arg("offset") = 0, arg("axis1") = 0, arg("axis2") = 1);
  rules.add("triu", triu, "x", arg("diagonal") = 0);
  rules.add("tril", tril, "x", arg("diagonal") = 0);
  rules.add("sequence_mask", sequence_mask, "x", "max_len", arg("out_dtype") = DType::i64);
}

}  // namespace primfuse
