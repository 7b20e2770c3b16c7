// Quantizing never reverses the order of two numbers. So it can move up through any op that only picks or
// moves elements, until it meets the dequantizing that it undoes.

#include <algorithm>
#include <cmath>

#include "decomp/elementwise.h"
#include "ir/evaluate.h"
#include "ir/prim.h"
#include "passes/narrow/dequantized.h"
#include "passes/rewrites/rewrites.h"

namespace primfuse {
namespace {

/// A search gives up this many ops above the quantizing.
constexpr int farthest = 16;

/// cast(round(x / scale) + zero), with one scale and one zero point for all of x.
struct Quantizer {
  Scalar scale, zero;
  DType dtype;

  Tensor operator()(Tensor x) const { return cast(round(x / scale) + zero, dtype); }

  bool undoes(const Dequantized& x) const {
    return x.codes.dtype() == dtype && x.scale && x.scale->uniform() == scale && x.zero.uniform() &&
           x.zero.uniform()->as_real() == zero.as_real();
  }
};

bool is_op(const Tensor& x, ScalarOp op) { return x.node().op == Op(Elementwise{op}); }

/// The quantized x. Nothing if no dequantizing is found above it.
std::optional<Tensor> codes_of(Tensor x, const Quantizer& quantize, int steps_left) {
  Op op = x.node().op;
  const auto* reduce = x.producer_as<Reduce>();
  const bool picks = reduce && (reduce->op == ScalarOp::maximum || reduce->op == ScalarOp::minimum);
  if (is_op(x, ScalarOp::multiply)) {
    const auto source = as_dequantized(x);
    // A scale that is known cannot bring in a NaN, which a maximum would spread.
    if (!source || !source->scale->uniform() || !std::isfinite(source->scale->uniform()->as_real()))
      return std::nullopt;
    return quantize.undoes(*source) ? source->codes : quantize(x);
  }
  if (steps_left <= 0 || element_count(x.shape()) == 0) return std::nullopt;
  if (auto* pad = std::get_if<Pad>(&op)) {
    if (std::isnan(pad->value.as_real())) return std::nullopt;
    pad->value = constant_value(quantize(prim::full(x.graph(), {}, pad->value)))->at(0);
  } else if (!is_view(op) && !picks && !x.node().is<Concat>() && !x.node().is<Gather>()) {
    return std::nullopt;
  }
  Tensors operands = rewrites::operands_of(x);
  const size_t count = x.node().is<Concat>() ? operands.size() : 1;
  for (Tensor& operand : std::span(operands).first(count)) {
    const auto codes =
        codes_of(operand, quantize, steps_left / static_cast<int>(std::min<size_t>(count, 2)) - 1);
    if (!codes) return std::nullopt;
    operand = *codes;
  }
  return prim::append(op, operands);
}

}  // namespace

std::optional<Tensor> move_codes(Tensor quantized) {
  const Tensor shifted = quantized.operand(0);
  if (shifted.dtype() != DType::f32 || !is_op(shifted, ScalarOp::add) ||
      !is_op(shifted.operand(0), ScalarOp::round))
    return std::nullopt;
  const Tensor steps = shifted.operand(0).operand(0);
  const auto zero = shifted.operand(1).uniform();
  const auto scale = is_op(steps, ScalarOp::divide) ? steps.operand(1).uniform() : std::nullopt;
  // Within these bounds, each code survives being dequantized and quantized.
  if (!zero || !scale || !(scale->as_real() > 0x1p-100 && scale->as_real() < 0x1p100)) return std::nullopt;
  return codes_of(steps.operand(0), {*scale, *zero, quantized.dtype()}, farthest);
}

}  // namespace primfuse
