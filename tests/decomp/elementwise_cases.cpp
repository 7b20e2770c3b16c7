#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

uint64_t pattern(double x) { return static_cast<int64_t>(x); }
double from_pattern(uint64_t bits) { return static_cast<int64_t>(bits); }
double floored_mod(double a, double b) { return std::fmod(a, b) + (std::fmod(a, b) * b < 0 ? b : 0); }

}  // namespace

Cases elementwise_cases() {
  constexpr RuleCase::Input divisor{1, 7, true};
  constexpr RuleCase::Input shift{0, 3, true};
  return {
      binary("add", numbers, [](double a, double b) { return a + b; }),
      binary("subtract", signed_numbers, [](double a, double b) { return a - b; }),
      binary("multiply", numbers, [](double a, double b) { return a * b; }),
      binary("divide", numbers, [](double a, double b) { return a / b; }, divisor, {1}),
      binary(
          "floor_divide", numbers, [](double a, double b) { return std::floor(a / b); }, divisor),
      binary("remainder", numbers, floored_mod, divisor, {1}),
      {"remainder_of_negative", signed_numbers, {small, {-7, -1}}, op("remainder"), each(floored_mod), {1}},
      binary(
          "truncated_mod", numbers, [](double a, double b) { return std::fmod(a, b); }, divisor),
      binary("maximum", all_dtypes, [](double a, double b) { return std::max(a, b); }),
      binary("minimum", all_dtypes, [](double a, double b) { return std::min(a, b); }),
      {"elementwise_pow",
       wide_numbers,
       {{0.5, 9}, {0, 4}},
       op("elementwise_pow"),
       each([](double a, double b) { return std::pow(a, b); }),
       {4}},
      binary("equal", all_dtypes, [](double a, double b) -> double { return a == b; }),
      binary("not_equal", all_dtypes, [](double a, double b) -> double { return a != b; }),
      binary("less_than", numbers, [](double a, double b) -> double { return a < b; }),
      binary("less_equal", numbers, [](double a, double b) -> double { return a <= b; }),
      binary("greater_than", numbers, [](double a, double b) -> double { return a > b; }),
      binary("greater_equal", numbers, [](double a, double b) -> double { return a >= b; }),
      binary("bitwise_and", bits, [](double a, double b) { return from_pattern(pattern(a) & pattern(b)); }),
      binary("bitwise_or", bits, [](double a, double b) { return from_pattern(pattern(a) | pattern(b)); }),
      binary("bitwise_xor", bits, [](double a, double b) { return from_pattern(pattern(a) ^ pattern(b)); }),
      binary(
          "bitwise_left_shift", integers, [](double a, double b) { return a * std::exp2(b); }, shift),
      binary(
          "bitwise_right_shift", integers, [](double a, double b) { return std::floor(a / std::exp2(b)); },
          shift),
      binary("logical_and", bits, [](double a, double b) -> double { return a != 0 && b != 0; }),
      binary("logical_or", bits, [](double a, double b) -> double { return a != 0 || b != 0; }),
      binary("logical_xor", bits, [](double a, double b) -> double { return (a != 0) != (b != 0); }),
      unary("logical_not", all_dtypes, small, [](double x) -> double { return x == 0; }),
      unary("bitwise_not", {i8, i32, i64}, small, [](double x) { return -x - 1; }),
      unary("neg", signed_numbers, small, [](double x) { return -x; }),
      unary("abs", numbers, small, std::fabs),
      unary("sign", numbers, small, [](double x) -> double { return (x > 0) - (x < 0); }),
      unary("floor", numbers, small, std::floor),
      unary("ceil", numbers, small, std::ceil),
      unary("round", numbers, small, std::nearbyint),
      unary("exp", reals, small, std::exp, {4}),
      unary("expm1", reals, small, std::expm1, {4}),
      unary("log", reals, positive, std::log, {4}),
      unary("log1p", reals, {-0.9, 9}, std::log1p, {4}),
      unary("tanh", reals, small, std::tanh, {4}),
      unary("erf", reals, {-4, 4}, std::erf, {4}),
      unary("erfc", reals, {-4, 4}, std::erfc, {4}),
      unary("sin", reals, small, std::sin, {4}),
      unary("cos", reals, small, std::cos, {4}),
      {"isnan",
       reals,
       {small},
       [](In x) { return call("isnan", call("sqrt", x[0])); },
       each([](double x) -> double { return x < 0; })},
      {"isinf",
       reals,
       {{-2, 2}},
       [](In x) { return call("isinf", call("reciprocal", call("floor", x[0]))); },
       each([](double x) -> double { return std::floor(x) == 0; })},
      {"cast", all_dtypes, {small}, op("cast", i16), each(std::trunc)},
      {"where",
       numbers,
       {small, small_vector},
       [](In x) { return call("where", call("less_than", x[0], 3), x[1], 7); },
       each([](double a, double b) { return a < 3 ? b : 7; })},
  };
}

}  // namespace primfuse::table
