// The derivative of each elementwise primitive.

#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/gradients/backward.h"
#include "decomp/gradients/stated.h"

namespace primfuse {
namespace {

std::optional<Tensor> base_cotangent(const Backward& at) {
  const auto& [x, y, g] = at;
  if (!x[1].uniform()) {
    // Where the exponent is 0, so is the slope. A base of 0 would make it 0 * inf.
    const Tensor base = where(logical_and(x[1] == 0, x[0] == 0), 1, x[0]);
    return chain_product(g, x[1] * elementwise_pow(base, x[1] - 1));
  }
  const double exponent = x[1].uniform()->as_real();
  if (exponent == 0) return std::nullopt;
  if (exponent == 1) return g;
  if (exponent == 2) return g * (x[0] * 2);
  if (exponent == 0.5) return chain_quotient(g, y * 2);
  if (exponent == -0.5) return chain_product(g, y * y * y * -0.5);
  return chain_product(g, elementwise_pow(x[0], exponent - 1) * exponent);
}

Cotangents power_cotangents(const Backward& at) {
  const std::optional<Tensor> of_base = base_cotangent(at);
  const Tensor is_flat = logical_and(at.x[0] == 0, at.x[1] >= 0);
  return {of_base, chain_product(at.g, at.y * log(where(is_flat, 1, at.x[0])))};
}

/// For maximum(a, b), or minimum(b, a). Each side of a tie gets half.
Tensor share_of_greater(Tensor a, Tensor b, Tensor g) {
  const Tensor unless_equal = where(a < b, 0, g), half = g * 0.5;
  return where(a == b, half, unless_equal);
}

Tensor erf_slope(Tensor x) { return exp(-square(x)) * (2 * std::numbers::inv_sqrtpi); }

}  // namespace

Cotangents scalar_cotangents(ScalarOp op, const Backward& at) {
  const auto& [x, y, g] = at;
  switch (op) {
    case ScalarOp::add: return {g, g};
    case ScalarOp::subtract: return {g, -g};
    case ScalarOp::multiply: return {g * x[1], g * x[0]};
    case ScalarOp::multiply_add: return {g * x[1], g * x[0], g};
    case ScalarOp::divide: {
      const Tensor quotient = chain_quotient(g, x[1]);
      return {quotient, -chain_product(quotient, y)};
    }
    case ScalarOp::truncated_mod: return {g, chain_product(g, round((y - x[0]) / x[1]))};
    case ScalarOp::elementwise_pow: return power_cotangents(at);
    case ScalarOp::maximum: return {share_of_greater(x[0], x[1], g), share_of_greater(x[1], x[0], g)};
    case ScalarOp::minimum: return {share_of_greater(x[1], x[0], g), share_of_greater(x[0], x[1], g)};
    case ScalarOp::negate: return {-g};
    case ScalarOp::abs: return {chain_product(sign(x[0]), g)};
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::round: return {};
    case ScalarOp::exp: return {chain_product(g, y)};
    case ScalarOp::expm1: return {chain_product(g, exp(x[0]))};
    case ScalarOp::log: return {chain_quotient(g, x[0])};
    case ScalarOp::log1p: return {chain_quotient(g, x[0] + 1)};
    case ScalarOp::tanh: return {g * multiply_add(-y, y, 1)};
    case ScalarOp::erf: return {g * erf_slope(x[0])};
    case ScalarOp::erfc: return {g * -erf_slope(x[0])};
    case ScalarOp::sin: return {g * cos(x[0])};
    case ScalarOp::cos: return {g * -sin(x[0])};
    case ScalarOp::where: return {std::nullopt, where(x[0], g, 0), where(x[0], 0, g)};
    case ScalarOp::equal:
    case ScalarOp::less_than:
    case ScalarOp::less_equal:
    case ScalarOp::bitwise_and:
    case ScalarOp::bitwise_or:
    case ScalarOp::bitwise_xor:
    case ScalarOp::bitwise_not:
    case ScalarOp::shift_left:
    case ScalarOp::shift_right: break;
  }
  unreachable("only a real has a cotangent");
}

}  // namespace primfuse
