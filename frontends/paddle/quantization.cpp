#include "frontends/paddle/quantization.h"

#include <bit>
#include <cmath>

#include "decomp/axes.h"
#include "decomp/elementwise.h"
#include "decomp/operands.h"
#include "ir/prim.h"

namespace primfuse::paddle {
namespace {

template <typename T>
T attribute_or(Graph& graph, const Op& op, const char* name, T fallback) {
  const ArgValue* value = op.attribute(name);
  return value ? glue::unpack<T>(graph, {name, *value}) : fallback;
}

/// Older files have only a count of bits.
int64_t greatest_code(Graph& graph, const Op& op) {
  const auto bits = attribute_or<int64_t>(graph, op, "bit_length", 8);
  if (bits < 2 || bits > 16) fail("bit_length must be from 2 to 16, got {}", bits);
  const auto most = attribute_or<int64_t>(graph, op, "qmax", (1U << static_cast<unsigned>(bits - 1)) - 1);
  if (most < 1 || most > INT16_MAX || !std::has_single_bit(static_cast<uint64_t>(most + 1)))
    fail("quantizes to integers of 2 to 16 bits, but qmax is {}; export it with int8 in place of float8",
         most);
  return most;
}

/// The greatest f32 below a half carries every tie over, and nothing less.
Tensor rounded_away_from_zero(Tensor x) {
  return call("trunc", call("add", x, call("multiply", call("sign", x), std::nextafter(0.5F, 0.0F))));
}

/// With `symmetric`, ties go away from zero and the least code is not used.
Tensor quantized(Tensor x, Tensor scale, int64_t most, DType dtype, bool symmetric) {
  const Tensor divisor = call("where", call("less_equal", scale, 1e-30), call("add", scale, 1e-6), scale);
  const Tensor factor = call("multiply", call("reciprocal", divisor), most);
  if (symmetric) x = call("clip", x, call("neg", scale), scale);
  Tensor steps = call("multiply", x, factor);
  if (symmetric) steps = rounded_away_from_zero(steps);
  const Tensor zero =
      standard_rules().call(x.graph(), "full", {{"", Shape{}}, {"", 0}, {"", dtype}})[0].value();
  const Tensor codes = call("quantize_steps", steps, zero);
  return most == Scalar::highest(dtype).as_integer() ? codes : call("clip", codes, -most - 1, most);
}

/// x in the integer dtype, if it was cast from that or is a constant that fits. Otherwise x itself.
Tensor as_codes(Tensor x, DType dtype) {
  if (const auto* constant = x.producer_as<Constant>()) {
    const Array codes = constant->value.cast(dtype);
    for (int64_t i = 0; i < codes.size(); ++i) {
      if (codes.at(i).as_real() != constant->value.at(i).as_real()) return x;
    }
    return prim::constant(x.graph(), codes);
  }
  const auto* made_by = x.producer_as<Result>() ? x.operand(0).producer_as<Composite>() : nullptr;
  const bool is_cast = made_by && made_by->rule == "cast" && x.operand(0).node().operands.size() == 1;
  if (!is_cast || is_half(x.dtype()) || !is_real(x.dtype())) return x;
  const Tensor source = x.operand(0).operand(0);
  return source.dtype() == dtype ? source : x;
}

}  // namespace

Tensor call_quantization_op(Graph& graph, const Op& op, const ArgValue::List& operands) {
  if (operands.size() < 2) fail("needs a tensor and a scale");
  const auto x = glue::unpack<Tensor>(graph, {"x", operands[0]});
  if (attribute_or(graph, op, "only_observer", false)) return x;
  const int64_t most = greatest_code(graph, op);
  const DType dtype = most <= INT8_MAX ? DType::i8 : DType::i16;
  const auto axis = attribute_or<int64_t>(graph, op, "quant_axis", 0);
  Tensor scale = require_real(glue::unpack<Tensor>(graph, {"scale", operands[1]}));
  const Shape scales = axis < 0 ? Shape{} : Shape{x.dim(resolve_axis(axis, x.rank()))};
  graph.constraints().require_equal(element_count(scale.shape()), element_count(scales),
                                    "needs scales of the shape {} for {}, got {}", scales, x.type(),
                                    scale.type());
  scale = call("reshape", scale, scales);
  if (op.name.starts_with("dequantize"))
    return call("dequantize_linear", as_codes(x, dtype), call("divide", scale, most), std::nullopt, axis);

  if (!attribute_or(graph, op, "is_test", true)) fail("learns its scale: save the model after eval()");
  if (axis >= 0 && axis + 1 < x.rank()) scale = call("unsqueeze", scale, axis_run(1, x.rank() - axis - 1));
  const bool symmetric = attribute_or<int64_t>(graph, op, "round_type", 0) != 0;
  return call("cast", quantized(x, scale, most, dtype, symmetric), x.dtype());
}

}  // namespace primfuse::paddle
