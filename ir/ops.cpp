#include "ir/ops.h"

#include <algorithm>
#include <numeric>

#include "ir/error.h"

namespace primfuse {
namespace {

void require_count(std::string_view op, OperandTypes operands, size_t count) {
  if (operands.size() != count) fail("{} takes {} operands, got {}", op, count, operands.size());
}

const TensorType& only(std::string_view op, OperandTypes operands) {
  require_count(op, operands, 1);
  return operands[0];
}

void require_axis(int axis, const TensorType& type) {
  if (axis < 0 || axis >= type.rank()) fail("{} has no axis {}", type, axis);
}

void require_extents(const Shape& shape, Constraints& shapes) {
  for (const Dim& extent : shape)
    shapes.require_at_most(0, extent, "the shape {} has a negative extent", shape);
}

void require_wide(std::string_view op, const TensorType& type) {
  if (is_half(type.dtype)) fail("the primitive {} does not take {}: cast it to f32", op, type.dtype);
}

void require_combiner(std::string_view name, ScalarOp op, const TensorType& type) {
  const bool arithmetic = op == ScalarOp::add || op == ScalarOp::multiply;
  if (!arithmetic && op != ScalarOp::maximum && op != ScalarOp::minimum) fail("cannot {} with {}", name, op);
  if (!accepts(info(op).domain, type.dtype)) fail("cannot {} {} with {}", name, type, op);
  require_wide(name, type);
}

void require_indices(const TensorType& indices) {
  if (!is_integer(indices.dtype) || indices.dtype == DType::u64) {
    fail("indices must be integers that fit in i64, got {}", indices);
  }
}

}  // namespace

TensorType Input::infer(OperandTypes /*operands*/, Constraints& shapes) const {
  require_extents(type.shape, shapes);
  return type;
}

TensorType Constant::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  require_count(name, operands, 0);
  return value.type();
}

TensorType Full::infer(OperandTypes operands, Constraints& shapes) const {
  require_count(name, operands, 0);
  require_extents(shape, shapes);
  const auto* scalar = std::get_if<Scalar>(&value);
  return {scalar ? scalar->dtype() : DType::i64, shape};
}

TensorType Iota::infer(OperandTypes operands, Constraints& shapes) const {
  require_count(name, operands, 0);
  require_extents({extent}, shapes);
  return {DType::i64, {extent}};
}

TensorType Elementwise::infer(OperandTypes operands, Constraints& shapes) const {
  require_count(to_text(op), operands, info(op).arity);
  const TensorType& last = operands.back();
  if (!accepts(info(op).domain, last.dtype)) fail("{} does not take {}", op, last);
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorType& operand = operands[i];
    const DType needed = op == ScalarOp::where && i == 0 ? DType::boolean : last.dtype;
    if (operand.dtype != needed) fail("operand {} of {} must be {}, got {}", i + 1, op, needed, operand);
    if (operand.rank() != last.rank())
      fail("{} needs operands of one shape, got {} and {}", op, operand, last);
    for (int axis = 0; axis < last.rank(); ++axis) {
      shapes.require_equal(operand.shape[axis], last.shape[axis],
                           "{} needs operands of one shape, got {} and {}", op, operand, last);
    }
  }
  return {is_comparison(op) ? DType::boolean : last.dtype, last.shape};
}

TensorType Cast::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  return {to, only(name, operands).shape};
}

TensorType Bitcast::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  const TensorType& x = only(name, operands);
  if (byte_size(x.dtype) != byte_size(to) || x.dtype == DType::boolean || to == DType::boolean)
    fail("cannot read the bits of {} as {}", x, to);
  return {to, x.shape};
}

TensorType Reshape::infer(OperandTypes operands, Constraints& shapes) const {
  const TensorType& x = only(name, operands);
  require_extents(shape, shapes);
  shapes.require_equal(element_count(x.shape), element_count(shape), "cannot reshape {} to {}", x, shape);
  return {x.dtype, shape};
}

TensorType Transpose::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  const TensorType& x = only(name, operands);
  Axes all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all)) fail("[{}] is no order of the axes of {}", joined(order), x);
  TensorType result{x.dtype, {}};
  for (const int axis : order) result.shape.push_back(x.shape[axis]);
  return result;
}

TensorType Expand::infer(OperandTypes operands, Constraints& shapes) const {
  const TensorType& x = only(name, operands);
  const auto message = [&] { return fmt::format("cannot expand {} to {}", x, shape); };
  if (x.shape.size() != shape.size()) fail("{}: the ranks differ", message());
  require_extents(shape, shapes);
  for (int axis = 0; axis < x.rank(); ++axis) {
    shapes.require(Constraint::Kind::equal_or_one, x.shape[axis], shape[axis], message);
  }
  return {x.dtype, shape};
}

TensorType Slice::infer(OperandTypes operands, Constraints& shapes) const {
  const TensorType& x = only(name, operands);
  const size_t rank = x.shape.size();
  if (starts.size() != rank || steps.size() != rank || shape.size() != rank) {
    fail("a slice of {} needs {} starts, steps and extents", x, rank);
  }
  require_extents(shape, shapes);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (steps[axis] == 0) fail("the step of a slice cannot be 0");
    const Dim last = starts[axis] + (if_positive(shape[axis]) - 1) * steps[axis];
    const Dim low = steps[axis] > 0 ? starts[axis] : last;
    const Dim end = (steps[axis] > 0 ? last : starts[axis]) + 1;
    if (provably_at_most(0, low) && provably_at_most(end, x.shape[axis])) continue;
    // An empty slice may start anywhere.
    const Dim taken = min(shape[axis], 1);
    shapes.require_at_most(0, taken * low, "the slice starts before axis {} of {}", axis, x);
    shapes.require_at_most(taken * end, x.shape[axis], "the slice ends beyond axis {} of {}", axis, x);
  }
  return {x.dtype, shape};
}

TensorType Window::infer(OperandTypes operands, Constraints& shapes) const {
  TensorType result = only(name, operands);
  require_axis(axis, result);
  if (stride < 1 || dilation < 1)
    fail("a window's stride and dilation must be positive, got {} and {}", stride, dilation);
  require_extents({count, size}, shapes);
  const Dim end = (count - 1) * stride + (size - 1) * dilation + 1;
  if (!provably_at_most(end, result.shape[axis])) {
    shapes.require_at_most(min(count, 1) * min(size, 1) * end, result.shape[axis],
                           "the windows end beyond axis {} of {}", axis, result);
  }
  result.shape[axis] = size;
  result.shape.insert(result.shape.begin() + axis, count);
  return result;
}

TensorType Pad::infer(OperandTypes operands, Constraints& shapes) const {
  TensorType result = only(name, operands);
  const size_t rank = result.shape.size();
  if (before.size() != rank || after.size() != rank)
    fail("padding {} needs {} amounts on each side", result, rank);
  if (value.dtype() != result.dtype) fail("cannot pad {} with a value of {}", result, value.dtype());
  for (const Dim& amount : concatenated(before, after))
    shapes.require_at_most(0, amount, "cannot pad by {}", amount);
  for (size_t axis = 0; axis < rank; ++axis) result.shape[axis] += before[axis] + after[axis];
  return result;
}

TensorType Concat::infer(OperandTypes operands, Constraints& shapes) const {
  if (operands.empty()) fail("concat needs at least one tensor");
  const TensorType& first = operands[0];
  require_axis(axis, first);
  TensorType result = first;
  for (const TensorType& next : operands.subspan(1)) {
    const auto message = [&] {
      return fmt::format("cannot join {} and {} along axis {}", first, next, axis);
    };
    if (next.dtype != first.dtype || next.rank() != first.rank()) fail("{}", message());
    for (int other = 0; other < first.rank(); ++other) {
      if (other != axis)
        shapes.require(Constraint::Kind::equal, first.shape[other], next.shape[other], message);
    }
    result.shape[axis] += next.shape[axis];
  }
  return result;
}

TensorType Gather::infer(OperandTypes operands, Constraints& shapes) const {
  require_count(name, operands, 2);
  const TensorType& data = operands[0];
  const TensorType& indices = operands[1];
  require_axis(axis, data);
  require_indices(indices);
  if (clamps) {
    shapes.require_at_most(min(element_count(indices.shape), 1), data.shape[axis],
                           "axis {} of {} has no element to take", axis, data);
  }
  const Shape front = concatenated(subshape(data.shape, 0, axis), indices.shape);
  return {data.dtype, concatenated(front, subshape(data.shape, axis + 1, data.rank()))};
}

TensorType Scatter::infer(OperandTypes operands, Constraints& shapes) const {
  require_count(name, operands, 3);
  const TensorType& data = operands[0];
  const TensorType& indices = operands[1];
  const TensorType& updates = operands[2];
  require_axis(axis, data);
  require_indices(indices);
  if (combine) require_combiner(name, *combine, data);
  const auto message = [&] {
    return fmt::format("cannot scatter {} at {} along axis {} of {}", updates, indices, axis, data);
  };
  if (indices.rank() != 1 || updates.rank() != data.rank() || updates.dtype != data.dtype)
    fail("{}", message());
  for (int each = 0; each < data.rank(); ++each) {
    const Dim& needed = each == axis ? indices.shape[0] : data.shape[each];
    shapes.require(Constraint::Kind::equal, updates.shape[each], needed, message);
  }
  return data;
}

TensorType Scan::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  const TensorType& x = only(name, operands);
  require_axis(axis, x);
  require_combiner(name, op, x);
  return x;
}

TensorType Sort::infer(OperandTypes operands, Constraints& shapes) const {
  if (operands.empty() || operands.size() > 2)
    fail("sort takes keys and perhaps values, got {} operands", operands.size());
  TensorType result = operands[0];
  if (result.shape != operands.back().shape)
    fail("sort needs a value for each key, got {} and {}", result, operands.back());
  if (result.rank() == 0 || (result.dtype != DType::u32 && result.dtype != DType::u64))
    fail("sort needs rows of u32 or u64 keys, got {}", result);
  require_extents({count}, shapes);
  shapes.require_at_most(count, result.shape.back(), "cannot take {} elements of a row of {}", count,
                         result.shape.back());
  result.shape.back() = count;
  return {operands.size() == 2 ? operands[1].dtype : DType::i64, result.shape};
}

TensorType Reduce::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  TensorType result = only(name, operands);
  require_combiner(name, op, result);
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end()) {
    fail("the axes of a reduction must ascend, got [{}]", joined(axes));
  }
  for (const int axis : axes) {
    require_axis(axis, operands[0]);
    result.shape[axis] = 1;
  }
  return result;
}

TensorType Dot::infer(OperandTypes operands, Constraints& shapes) const {
  require_count(name, operands, 2);
  const TensorType& a = operands[0];
  const TensorType& b = operands[1];
  const auto message = [&] { return fmt::format("cannot contract {} with {}", a, b); };
  const int64_t shared = int64_t{batch_rank} + contracted_rank;
  if (batch_rank < 0 || contracted_rank < 0 || shared > std::min(a.rank(), b.rank())) {
    fail("{} over {} batch and {} contracted axes", message(), batch_rank, contracted_rank);
  }
  if (!accumulator && (a.dtype != b.dtype || a.dtype == DType::boolean))
    fail("{}: they need one numeric dtype", message());
  const int kept = a.rank() - contracted_rank;
  for (int axis = 0; axis < shared; ++axis) {
    const int in_a = axis < batch_rank ? axis : kept + axis - batch_rank;
    shapes.require(Constraint::Kind::equal, a.shape[in_a], b.shape[axis], message);
  }
  return {accumulator.value_or(a.dtype),
          concatenated(subshape(a.shape, 0, kept), subshape(b.shape, shared, b.rank()))};
}

TensorType Find::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  invariant(only(name, operands) == TensorType{DType::i64, {}}, "a dim is found in an i64 scalar");
  return {};
}

TensorType Draw::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  require_count(name, operands, 0);
  return {DType::u64, {}};
}

TensorType If::infer(OperandTypes /*operands*/, Constraints& /*shapes*/) const { return {}; }

TensorType Loop::infer(OperandTypes operands, Constraints& shapes) const {
  if (control.trips) shapes.require_at_most(0, *control.trips, "a loop cannot run {} times", *control.trips);
  if (!control.condition) return {};
  invariant(*control.condition >= 0 && *control.condition < carried, "a loop's condition is carried");
  const TensorType& condition = operands[*control.condition];
  if (condition.dtype != DType::boolean || element_count(condition.shape) != 1)
    fail("a condition must be one bool, got {}", condition);
  return {};
}

TensorType Composite::infer(OperandTypes /*operands*/, Constraints& /*shapes*/) const { return {}; }

TensorType Result::infer(OperandTypes operands, Constraints& /*shapes*/) const {
  require_count(name, operands, 1);
  return type;
}

std::string_view name_of(const Op& op) {
  return std::visit(Overloaded{[](const Elementwise& scalar) { return to_text(scalar.op); },
                               [](const Composite& call) { return std::string_view(call.rule); },
                               [](const auto& other) { return other.name; }},
                    op);
}

std::vector<std::string_view> primitive_names() {
  std::vector<std::string_view> names = {
      Constant::name, Full::name,    Iota::name, Cast::name,   Reshape::name, Transpose::name, Expand::name,
      Slice::name,    Window::name,  Pad::name,  Concat::name, Gather::name,  Reduce::name,    Dot::name,
      Bitcast::name,  Scatter::name, Scan::name, Sort::name,   Draw::name};
  for (const ScalarOpInfo& row : scalar_ops) names.push_back(row.name);
  return names;
}

bool is_view(const Op& op) {
  return std::holds_alternative<Reshape>(op) || std::holds_alternative<Transpose>(op) ||
         std::holds_alternative<Expand>(op) || std::holds_alternative<Slice>(op) ||
         std::holds_alternative<Window>(op);
}

bool is_pointwise(const Op& op) {
  return std::holds_alternative<Elementwise>(op) || std::holds_alternative<Cast>(op) ||
         std::holds_alternative<Bitcast>(op);
}

bool is_cheap(const Op& op) {
  const auto* scalar = std::get_if<Elementwise>(&op);
  return is_pointwise(op) && (!scalar || info(scalar->op).cost == Cost::cheap);
}

Scalar identity_of(ScalarOp reduction, DType dtype) {
  if (reduction == ScalarOp::maximum) return Scalar::lowest(dtype);
  if (reduction == ScalarOp::minimum) return Scalar::highest(dtype);
  return Scalar::integer(reduction == ScalarOp::multiply ? 1 : 0, dtype);
}

}  // namespace primfuse
