// Rewrites of the ops that compute. Each keeps every bit, signed zeros and infinities included.

#include <cmath>

#include "passes/rewrites/rewrites.h"
#include "passes/rewrites/uses.h"

namespace primfuse::rewrites {
namespace {

using Result = std::optional<Tensor>;

bool is_one(const Tensor& x) { return x.uniform() && x.uniform()->as_real() == 1; }

// x * 1, 1 * x, x / 1, pow(x, 1) -> x;  where(true, a, b) -> a
Result drop_identity(ScalarOp op, const Tensors& x) {
  const bool one_is_neutral =
      op == ScalarOp::multiply || op == ScalarOp::divide || op == ScalarOp::elementwise_pow;
  if (one_is_neutral && is_one(x[1])) return x[0];
  if (op == ScalarOp::multiply && is_one(x[0])) return x[1];
  if (op == ScalarOp::where && x[0].uniform()) return x[is_one(x[0]) ? 1 : 2];
  return std::nullopt;
}

// x / 2^k -> x * 2^-k
Result divide_by_power_of_two(ScalarOp op, const Tensors& x, const Emit& emit) {
  if (op != ScalarOp::divide || !is_real(x[1].dtype()) || !x[1].uniform()) return std::nullopt;
  const double divisor = x[1].uniform()->as_real();
  const Scalar inverse = Scalar::real(1 / divisor, x[1].dtype());
  int exponent = 0;
  if (std::abs(std::frexp(divisor, &exponent)) != 0.5 || inverse.as_real() * divisor != 1)
    return std::nullopt;
  return emit(Elementwise{ScalarOp::multiply}, {x[0], emit(Full{x[1].shape(), inverse}, {})});
}

// f(expand(a), expand(b), full) -> expand(f(a, b, full)), where a and b have one shape
Result compute_before_expanding(const Tensor& result, const Emit& emit) {
  std::optional<Shape> narrow;
  for (const Tensor& x : operands_of(result)) {
    if (x.node().is<Full>()) continue;
    if (!x.node().is<Expand>() || (narrow && *narrow != x.operand(0).shape())) return std::nullopt;
    narrow = x.operand(0).shape();
  }
  if (!narrow) return std::nullopt;
  Tensors operands;
  for (const Tensor& x : operands_of(result)) {
    const auto* full = x.producer_as<Full>();
    operands.push_back(full ? emit(Full{*narrow, full->value}, {}) : x.operand(0));
  }
  return emit(Expand{result.shape()}, {emit(result.node().op, operands)});
}

/// Whether a kernel may hold x in f32 although it has a half type. Then a cast of it rounds.
bool may_be_unrounded(const Tensor& x) {
  const Node& source = x.graph()[beneath_views(x.graph(), x.id())];
  return is_half(x.dtype()) && (source.is<Elementwise>() || source.is<Concat>());
}

// cast(x, x.dtype) -> x;  cast(cast(x, a wider real), x.dtype) -> x
Result drop_cast(DType to, const Tensor& x) {
  if (x.dtype() == to) return may_be_unrounded(x) ? std::nullopt : Result(x);
  const bool widened =
      x.node().is<Cast>() && is_real(to) && is_real(x.dtype()) && byte_size(x.dtype()) > byte_size(to);
  return widened && x.operand(0).dtype() == to && !may_be_unrounded(x.operand(0)) ? Result(x.operand(0))
                                                                                  : std::nullopt;
}

}  // namespace

std::optional<Tensor> simplify_arithmetic(const Tensor& x, const Emit& emit) {
  if (const auto* scalar = x.producer_as<Elementwise>()) {
    const Tensors operands = operands_of(x);
    if (const auto same = drop_identity(scalar->op, operands)) return same;
    if (const auto product = divide_by_power_of_two(scalar->op, operands, emit)) return product;
    return compute_before_expanding(x, emit);
  }
  if (const auto* cast = x.producer_as<Cast>()) {
    if (const auto same = drop_cast(cast->to, x.operand(0))) return same;
    return compute_before_expanding(x, emit);
  }
  // A reduction over axes of extent 1 is its operand.
  if (x.node().is<Reduce>() && x.shape() == x.operand(0).shape()) return x.operand(0);
  return std::nullopt;
}

}  // namespace primfuse::rewrites
