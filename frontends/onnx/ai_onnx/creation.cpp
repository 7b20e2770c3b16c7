#include <algorithm>
#include <cmath>

#include "frontends/onnx/ai_onnx/families.h"
#include "frontends/onnx/known_values.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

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
  return {call_in(n.graph(), "full", dims_in(n.input(0), "the shape"), value.at(0), value.dtype()),
          n.narrow_type("value")};
}

/// Of reals, it is rounded as their dtype rounds it. A delta of 0 gives -1, which is no size.
Dim range_length(Tensor start, Tensor limit, Tensor delta) {
  if (delta.uniform() && delta.uniform()->as_real() == 0) fail("the delta cannot be 0");
  const auto wide = [](Tensor x) { return as_dtype(x, DType::i64); };
  const Tensor count =
      is_real(start.dtype())
          ? call("ceil", call("divide", call("subtract", limit, start), delta))
          : call("neg", call("floor_divide", call("subtract", wide(start), wide(limit)), wide(delta)));
  if (const auto known = count.uniform();
      known && (std::isnan(known->as_real()) || known->as_real() > max_extent))
    fail("may have {} elements, got {}", max_extent, known->as_real());
  if (const auto sizes = wide(count).sizes(); sizes && delta.uniform()) return max(sizes->front(), 0);
  return dim_in(call("where", call("equal", delta, 0), -1, call("maximum", wide(count), 0)), "the length");
}

Tensor range(Tensor start, Tensor limit, Tensor delta) {
  const auto step = delta.uniform() ? delta.uniform()->whole() : std::nullopt;
  const auto has_sizes = [](Tensor x) { return (is_real(x.dtype()) ? x.data() : x.sizes()).has_value(); };
  if (step && step != 0 && has_sizes(start) && has_sizes(limit))
    return call_in(start.graph(), "arange", start.sizes()->front(), limit.sizes()->front(), *step,
                   start.dtype());
  const auto distance = step == 1 && is_integer(start.dtype()) ? known_distance(start, limit) : std::nullopt;
  const Dim length = distance ? max(*distance, 0) : range_length(start, limit, delta);
  return call("add", call("multiply", call_in(start.graph(), "arange", 0, length, 1, start.dtype()), delta),
              start);
}

/// Half types count in the stash type.
Tensor range_v11(const OnnxNode& n) {
  const DType dtype = n.input(0).dtype();
  if (n.input(1).dtype() != dtype || n.input(2).dtype() != dtype || dtype == DType::boolean)
    fail("needs inputs of one numeric dtype, got {}, {} and {}", dtype, n.input(1).dtype(),
         n.input(2).dtype());
  n.ignore("stash_type");
  const DType wide = !is_half(dtype)                                   ? dtype
                     : n.dtype("stash_type", DType::f32) == DType::f64 ? DType::f64
                                                                       : DType::f32;
  Tensors scalars;
  for (const char* role : {"the start", "the limit", "the delta"}) {
    const Tensor x = n.input(static_cast<int>(scalars.size()));
    if (element_count(x.shape()) != 1) fail("needs one value for {}, got {}", role, x.type());
    scalars.push_back(as_dtype(as_shape(x, {}), wide));
  }
  return as_dtype(range(scalars[0], scalars[1], scalars[2]), dtype);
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
