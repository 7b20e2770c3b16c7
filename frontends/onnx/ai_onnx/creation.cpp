#include <algorithm>
#include <cmath>

#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

template <typename Number>
Array vector_array(DType dtype, const std::vector<Number>& numbers) {
  Array array(dtype, {std::ssize(numbers)});
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, literal(numbers[i]));
  return array;
}

Array constant_array(const OnnxNode& n) {
  if (n.has("value")) return n.array("value");
  if (n.has("value_int")) return vector_array(DType::i64, Ints{n.integer("value_int")}).reshaped({});
  if (n.has("value_ints")) return vector_array(DType::i64, n.integers("value_ints"));
  if (n.has("value_float")) return vector_array(DType::f32, std::vector{n.real("value_float")}).reshaped({});
  if (n.has("value_floats")) return vector_array(DType::f32, n.reals("value_floats"));
  fail("needs dense numbers, in the attribute value, value_int, value_ints, value_float or value_floats");
}

OnnxValue constant_v1(const OnnxNode& n) {
  return {prim::constant(n.graph(), constant_array(n)), n.narrow_type("value")};
}

OnnxValue constant_of_shape_v9(const OnnxNode& n) {
  const Array value = n.has("value") ? n.array("value") : Array(DType::f32, {1});
  if (value.size() != 1) fail("the attribute value needs one element, got {}", value.type());
  return {call_in(n.graph(), "full", known_dims(n.input(0), "the shape"), value.at(0), value.dtype()),
          n.narrow_type("value")};
}

Dim only_dim(Tensor x, std::string_view role) {
  if (element_count(x.shape()) != 1) fail("needs one value for {}, got {}", role, x.type());
  const auto data = x.sizes();
  return data ? data->front() : known_dims(x, role).front();
}

/// Its length is rounded as the operands' dtype rounds it.
Tensor fractional_range(Tensor start, Tensor limit, Scalar delta) {
  const Tensor span = call("subtract", as_shape(limit, {}), as_shape(start, {}));
  const Tensor count = call("ceil", call("divide", span, delta));
  if (const auto known = count.uniform();
      known && (std::isnan(known->as_real()) || known->as_real() > max_extent))
    fail("may have {} elements, got {}", max_extent, known->as_real());
  const Dim length = max(only_dim(call("cast", count, DType::i64), "the start and the limit"), 0);
  const Tensor steps = call_in(start.graph(), "arange", 0, length, 1, start.dtype());
  return call("add", call("multiply", steps, delta), as_shape(start, {}));
}

Tensor range(Tensor start, Tensor limit, Scalar delta) {
  if (delta.as_real() == 0) fail("the delta cannot be 0");
  const auto step = delta.whole();
  if (!step || (is_real(start.dtype()) && !(start.data() && limit.data()))) {
    return fractional_range(start, limit, delta);
  }
  const Dim first = only_dim(start, "the start");
  return call_in(start.graph(), "arange", first, only_dim(limit, "the limit"), *step, start.dtype());
}

/// Half types count in the stash type.
Tensor range_v11(const OnnxNode& n) {
  const DType dtype = n.input(0).dtype();
  const Tensor limit = n.input(1);
  const Scalar delta = known_scalar(n.input(2), "the delta");
  if (limit.dtype() != dtype || delta.dtype() != dtype || dtype == DType::boolean) {
    fail("needs inputs of one numeric dtype, got {}, {} and {}", dtype, limit.dtype(), delta.dtype());
  }
  n.ignore("stash_type");
  const DType wide = !is_half(dtype)                                   ? dtype
                     : n.dtype("stash_type", DType::f32) == DType::f64 ? DType::f64
                                                                       : DType::f32;
  return as_dtype(range(as_dtype(n.input(0), wide), as_dtype(limit, wide), delta.cast(wide)), dtype);
}

Tensor eye_like_v9(const OnnxNode& n) {
  const Tensor x = n.input(0);
  if (x.rank() != 2) fail("needs a matrix, got {}", x.type());
  return call_in(n.graph(), "eye", x.dim(0), x.dim(1), n.dtype("dtype", x.dtype()), n.integer("k", 0));
}

}  // namespace

void add_creation_importers(Importers& ops) {
  ops.add("Constant", since(1), inputs(0), constant_v1);
  ops.add("ConstantOfShape", since(9), inputs(1), constant_of_shape_v9);
  ops.add("Range", since(11), inputs(3), range_v11);
  ops.add("EyeLike", since(9), inputs(1), eye_like_v9);
}

}  // namespace primfuse
