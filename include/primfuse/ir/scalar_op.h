#pragma once

#include <string_view>

#include "ir/dtype.h"

namespace primfuse {

/// The elementwise primitives, apart from cast. Operands share one dtype, which is the result's too,
/// except that comparisons give bool and `where` takes a bool first.
enum class ScalarOp {
  add,
  subtract,
  multiply,
  divide,           ///< Integers truncate; division by zero gives 0.
  truncated_mod,    ///< C's fmod and %: the sign of the dividend. An integer divisor of zero gives 0.
  multiply_add,     ///< a * b + c, rounded once where the hardware can. For the insides of rules.
  elementwise_pow,  ///< C's pow. Integers are exact and wrap; a negative exponent truncates.
  maximum,          ///< NaN if either operand is.
  minimum,
  negate,
  abs,
  floor,
  ceil,
  round,  ///< Ties go to even.
  exp,
  expm1,
  log,
  log1p,
  tanh,
  erf,
  erfc,
  sin,
  cos,
  equal,
  less_than,
  less_equal,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  bitwise_not,
  shift_left,   ///< The count is read as unsigned; the type's width or more shifts every bit out.
  shift_right,  ///< Arithmetic for signed types.
  where,
};

/// The dtypes that an op accepts. `bits` is the integers and bool.
enum class Domain { any, numeric, real, integer, bits };
/// A costly op is worth storing, where a cheap one is computed again.
enum class Cost { cheap, costly };

struct ScalarOpInfo {
  ScalarOp op;
  std::string_view name;
  int arity;
  Domain domain;
  Cost cost;
};

// clang-format off
inline constexpr ScalarOpInfo scalar_ops[] = {
    {ScalarOp::add,             "add",             2, Domain::numeric, Cost::cheap},
    {ScalarOp::subtract,        "subtract",        2, Domain::numeric, Cost::cheap},
    {ScalarOp::multiply,        "multiply",        2, Domain::numeric, Cost::cheap},
    {ScalarOp::divide,          "divide",          2, Domain::numeric, Cost::costly},
    {ScalarOp::truncated_mod,   "truncated_mod",   2, Domain::numeric, Cost::costly},
    {ScalarOp::multiply_add,    "multiply_add",    3, Domain::numeric, Cost::cheap},
    {ScalarOp::elementwise_pow, "elementwise_pow", 2, Domain::numeric, Cost::costly},
    {ScalarOp::maximum,         "maximum",         2, Domain::any,     Cost::cheap},
    {ScalarOp::minimum,         "minimum",         2, Domain::any,     Cost::cheap},
    {ScalarOp::negate,          "negate",          1, Domain::numeric, Cost::cheap},
    {ScalarOp::abs,             "abs",             1, Domain::numeric, Cost::cheap},
    {ScalarOp::floor,           "floor",           1, Domain::real,    Cost::cheap},
    {ScalarOp::ceil,            "ceil",            1, Domain::real,    Cost::cheap},
    {ScalarOp::round,           "round",           1, Domain::real,    Cost::cheap},
    {ScalarOp::exp,             "exp",             1, Domain::real,    Cost::costly},
    {ScalarOp::expm1,           "expm1",           1, Domain::real,    Cost::costly},
    {ScalarOp::log,             "log",             1, Domain::real,    Cost::costly},
    {ScalarOp::log1p,           "log1p",           1, Domain::real,    Cost::costly},
    {ScalarOp::tanh,            "tanh",            1, Domain::real,    Cost::costly},
    {ScalarOp::erf,             "erf",             1, Domain::real,    Cost::costly},
    {ScalarOp::erfc,            "erfc",            1, Domain::real,    Cost::costly},
    {ScalarOp::sin,             "sin",             1, Domain::real,    Cost::costly},
    {ScalarOp::cos,             "cos",             1, Domain::real,    Cost::costly},
    {ScalarOp::equal,           "equal",           2, Domain::any,     Cost::cheap},
    {ScalarOp::less_than,       "less_than",       2, Domain::numeric, Cost::cheap},
    {ScalarOp::less_equal,      "less_equal",      2, Domain::numeric, Cost::cheap},
    {ScalarOp::bitwise_and,     "bitwise_and",     2, Domain::bits,    Cost::cheap},
    {ScalarOp::bitwise_or,      "bitwise_or",      2, Domain::bits,    Cost::cheap},
    {ScalarOp::bitwise_xor,     "bitwise_xor",     2, Domain::bits,    Cost::cheap},
    {ScalarOp::bitwise_not,     "bitwise_not",     1, Domain::bits,    Cost::cheap},
    {ScalarOp::shift_left,      "shift_left",      2, Domain::integer, Cost::cheap},
    {ScalarOp::shift_right,     "shift_right",     2, Domain::integer, Cost::cheap},
    {ScalarOp::where,           "where",           3, Domain::any,     Cost::cheap},
};
// clang-format on

constexpr const ScalarOpInfo& info(ScalarOp op) { return scalar_ops[static_cast<int>(op)]; }
constexpr std::string_view to_text(ScalarOp op) { return info(op).name; }

constexpr bool is_comparison(ScalarOp op) {
  return op == ScalarOp::equal || op == ScalarOp::less_than || op == ScalarOp::less_equal;
}

constexpr bool accepts(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::any: return true;
    case Domain::numeric: return dtype != DType::boolean;
    case Domain::real: return is_real(dtype);
    case Domain::integer: return is_integer(dtype);
    case Domain::bits: return !is_real(dtype);
  }
  return false;
}

}  // namespace primfuse
