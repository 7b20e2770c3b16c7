#include "frontends/text/builtins.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "ir/prim.h"

namespace primfuse::text {
namespace {

ScalarOp scalar_op_named(std::string_view name) {
  const auto* row = std::ranges::find(scalar_ops, name, &ScalarOpInfo::name);
  if (row == std::end(scalar_ops)) fail("no elementwise primitive is called {}", quoted_text(name));
  return row->op;
}

Tensor constant_of_values(Graph& graph, std::vector<Scalar> values, const Ints& shape, DType dtype) {
  for (Scalar& value : values) value = checked_cast(value, dtype);
  return prim::constant(graph, Array::of(dtype, shape, values));
}

/// For elements that no number names, such as a NaN with a payload.
Tensor constant_of_bytes(Graph& graph, const std::string& hex, const Ints& shape, DType dtype) {
  Array array(dtype, shape);
  const std::span<std::byte> bytes = array.bytes();
  if (hex.size() != 2 * bytes.size())
    fail("{} needs {} hex digits, got {}", array.type(), 2 * bytes.size(), hex.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char* digits = &hex[2 * i];
    unsigned char byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
      fail("needs hex digits, got {}", quoted_text({digits, 2}));
    }
    bytes[i] = std::byte{byte};
  }
  return prim::constant(graph, array);
}

Tensor elided(const Ints& shape, DType dtype) {
  fail("the values of this {} were left out when it was printed: `primfuse show -o DIR` keeps them",
       TensorType{dtype, to_shape(shape)});
}

Tensor full_primitive(Graph& graph, const Shape& shape, const TensorLike& value, DType dtype) {
  if (const auto* number = std::get_if<Scalar>(&value.value)) {
    return prim::full(graph, shape, checked_cast(*number, dtype));
  }
  if (value.tensor() || dtype != DType::i64) fail("the value must be a number, or a dim with the dtype i64");
  return prim::full(graph, shape, std::get<Dim>(value.value));
}

Tensor pad_primitive(Tensor x, const Shape& before, const Shape& after, Scalar value) {
  return prim::pad(x, before, after, checked_cast(value, x.dtype()));
}

Tensor reduce_primitive(Tensor x, const std::string& op, const Axes& axes) {
  return prim::reduce(scalar_op_named(op), x, axes);
}

Tensor scan_primitive(Tensor x, const std::string& op, int axis) {
  return prim::scan(scalar_op_named(op), x, axis);
}

Tensor sort_primitive(Tensor keys, const Dim& count, const std::optional<Tensor>& values) {
  return values ? prim::append(Sort{count}, {keys, *values}) : prim::sort(keys, count);
}

Tensor gather_primitive(Tensor data, Tensor indices, int axis, bool clamps) {
  return prim::append(Gather{axis, clamps}, {data, indices});
}

Tensor scatter_primitive(Tensor data, Tensor indices, Tensor updates, int axis,
                         const std::optional<std::string>& op) {
  return prim::scatter(data, indices, updates, axis, op ? std::optional(scalar_op_named(*op)) : std::nullopt);
}

Rule elementwise_primitive(const ScalarOpInfo& row) {
  std::vector<Rule::Parameter> parameters = {"a", "b", "c"};
  parameters.erase(parameters.begin() + row.arity, parameters.end());
  const auto body = [op = row.op](Graph& graph, const Rules&, std::span<const Arg> arguments) {
    Tensors operands;
    for (const Arg& argument : arguments) operands.push_back(glue::unpack<Tensor>(graph, argument));
    return Graph::Results{prim::elementwise(op, operands)};
  };
  const std::string tensor = glue::Unpack<Tensor>::name();
  return glue::declare(fmt::format("prim.{}", row.name), parameters, {tensor, tensor, tensor}, tensor, body);
}

Rules make_builtin_ops() {
  Rules ops;
  ops.add("elided", elided, "shape", "dtype");
  ops.add("prim.constant", constant_of_values, "values", "shape", "dtype");
  ops.add("prim.constant_bytes", constant_of_bytes, "hex", "shape", "dtype");
  ops.add("prim.full", full_primitive, "shape", "value", "dtype");
  ops.add("prim.iota", prim::iota, "extent");
  ops.add("prim.cast", prim::cast, "x", "dtype");
  ops.add("prim.reshape", prim::reshape, "x", "shape");
  ops.add("prim.transpose", prim::transpose, "x", "order");
  ops.add("prim.expand", prim::expand, "x", "shape");
  ops.add("prim.slice", prim::slice, "x", "starts", "steps", "shape");
  ops.add("prim.window", prim::window, "x", "axis", "count", "size", "stride", "dilation");
  ops.add("prim.pad", pad_primitive, "x", "before", "after", "value");
  ops.add("prim.concat", prim::concat, "pieces", "axis");
  ops.add("prim.gather", gather_primitive, "data", "indices", "axis", arg("clamps") = false);
  ops.add("prim.draw", prim::draw);
  ops.add("prim.bitcast", prim::bitcast, "x", "dtype");
  ops.add("prim.scatter", scatter_primitive, "data", "indices", "updates", "axis", "op");
  ops.add("prim.scan", scan_primitive, "x", "op", "axis");
  ops.add("prim.sort", sort_primitive, "keys", "count", "values");
  ops.add("prim.reduce", reduce_primitive, "x", "op", "axes");
  ops.add("prim.dot", prim::dot, "a", "b", "batch_rank", "contracted_rank");
  for (const ScalarOpInfo& row : scalar_ops) ops.add(elementwise_primitive(row));
  return ops;
}

}  // namespace

const Rules& builtin_ops() {
  static const Rules ops = make_builtin_ops();
  return ops;
}

DimFunction dim_function(std::string_view name) {
  if (name == to_text(Atom::Kind::floor_div)) return floor_div;
  if (name == to_text(Atom::Kind::min)) return min;
  if (name == to_text(Atom::Kind::max)) return max;
  if (name == to_text(Atom::Kind::broadcast)) return broadcast;
  return nullptr;
}

std::optional<Dim> as_dim(const ArgValue& value) {
  if (const auto* dim = value.as<Dim>()) return *dim;
  const auto* number = value.as<Scalar>();
  return number && is_integer(number->dtype()) ? number->whole() : std::nullopt;
}

std::optional<ArgValue> compute_now(std::string_view op, const ArgValue& a, const ArgValue& b) {
  const DimFunction function = dim_function(op == "floor_divide" ? to_text(Atom::Kind::floor_div) : op);
  const auto x = as_dim(a), y = as_dim(b);
  if (function) return x && y ? std::optional<ArgValue>(function(*x, *y)) : std::nullopt;
  if (op != "add" && op != "subtract" && op != "multiply" && op != "divide") return std::nullopt;
  const ScalarOp operation = scalar_op_named(op);
  if (x && y) {
    if (operation == ScalarOp::add) return *x + *y;
    if (operation == ScalarOp::subtract) return *x - *y;
    return operation == ScalarOp::multiply ? *x * *y : truncating_div(*x, *y);
  }
  if (!a.as<Scalar>() || !b.as<Scalar>()) return std::nullopt;
  return compute(operation, {{a.as<Scalar>()->cast(DType::f64), b.as<Scalar>()->cast(DType::f64)}});
}

std::optional<ArgValue> negate_now(const ArgValue& x) {
  if (const auto dim = as_dim(x)) return -*dim;
  const auto* number = x.as<Scalar>();
  if (!number) return std::nullopt;
  if (is_real(number->dtype())) return -number->as_real();
  // The magnitude of the least i64 is read as a u64 with the same bits.
  if (number->as_integer() != std::numeric_limits<int64_t>::min()) fail("-{} is no value of i64", *number);
  return number->cast(DType::i64);
}

}  // namespace primfuse::text
