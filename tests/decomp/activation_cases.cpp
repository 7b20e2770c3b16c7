#include <numbers>

#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double tanh_gelu(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace

Cases activation_cases() {
  constexpr RuleCase::Input tails{-30, 30};
  const Cases core = {
      {"add_n",
       numbers,
       {{1, 9}, {1, 9}},
       [](In x) { return call("add_n", Tensors{x[0], x[1], x[0]}); },
       each([](double a, double b) { return a + b + a; }),
       {2}},
      {"pow", wide_numbers, {small}, op("pow", 3), each([](double x) { return x * x * x; }), {4}},
      {"pow_fraction",
       reals,
       {positive},
       op("pow", 1.25),
       each([](double x) { return std::pow(x, 1.25); }),
       {4}},
      unary("sqrt", reals, positive, std::sqrt, {1}),
      unary("rsqrt", reals, positive, [](double x) { return 1 / std::sqrt(x); }, {4}),
      unary("square", numbers, small, [](double x) { return x * x; }),
      unary("reciprocal", reals, positive, [](double x) { return 1 / x; }, {1}),
      {"clip", numbers, {small}, op("clip", 2, 5), each([](double x) { return std::clamp(x, 2.0, 5.0); })},
      unary("relu", numbers, small, [](double x) { return std::max(x, 0.0); }),
      unary("leaky_relu", reals, small, [](double x) { return x < 0 ? 0.02 * x : x; }, {2}),
      unary("elu", reals, small, [](double x) { return x > 0 ? x : std::expm1(x); }, {4}),
      unary("sigmoid", reals, tails, logistic, {4}),
      unary("hardsigmoid", reals, small, [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); },
            {2, 0.5}),
      unary("hardswish", reals, small, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }, {4}),
      unary("softsign", reals, small, [](double x) { return x / (1 + std::abs(x)); }, {2}),
      unary("silu", reals, tails, [](double x) { return x * logistic(x); }, {4}),
      unary("gelu", reals, small, [](double x) { return 0.5 * x * std::erfc(-x / std::sqrt(2)); }, {8, 1}),
      {"gelu_tanh", reals, {small}, op("gelu", true), each(tanh_gelu), {8, 1}},
      unary("softplus", reals, {-30, 19}, [](double x) { return std::log1p(std::exp(x)); }, {4}),
      {"softplus_with_beta",
       reals,
       {small},
       op("softplus", 2, 5),
       each([](double x) { return 2 * x > 5 ? x : std::log1p(std::exp(2 * x)) / 2; }),
       {4}},
      {"dropout",
       reals,
       {small},
       op("dropout", arg("is_test") = true, arg("mode") = "upscale_in_train"),
       each([](double x) { return x; })},
      {"dropout_downgrade",
       reals,
       {small},
       op("dropout", arg("p") = 0.1, arg("is_test") = true, arg("mode") = "downgrade_in_infer"),
       each([](double x) { return x * 0.9; }),
       {2}},
  };
  const Cases others = {
      unary("relu6", reals, small, [](double x) { return std::clamp(x, 0.0, 6.0); }),
      unary("swish", reals, tails, [](double x) { return x * logistic(x); }, {4}),
      {"swiglu",
       reals,
       {small, small},
       op("swiglu"),
       each([](double a, double b) { return a * logistic(a) * b; }),
       {6}},
      {"geglu",
       reals,
       {{-1, 9}, small},
       op("geglu"),
       each([](double a, double b) { return a * std::erfc(-a / std::sqrt(2.0)) / 2 * b; }),
       {16}},
      {"swiglu_of_halves",
       reals,
       {small, small},
       [](In x) { return call("swiglu", call("concat", x, 1)); },
       each([](double a, double b) { return a * logistic(a) * b; }),
       {6}},
      {"heaviside",
       wide_numbers,
       {{-2, 2}, small_vector},
       [](In x) { return call("heaviside", call("round", x[0]), x[1]); },
       each([](double a, double b) { return std::abs(a) <= 0.5 ? b : a > 0; })},
      {"lerp",
       reals,
       {small, small_vector, {-1, 2}},
       op("lerp"),
       each([](double a, double b, double w) { return a + w * (b - a); }),
       {4, 9}},
      {"sqrt_sr",
       reals,
       {positive},
       [](In x) { return *call_all("sqrt_sr", call("argmax", x[0], 1), x[0])[1]; },
       each(std::sqrt),
       {1},
       1},
  };
  return concatenated(core, compiled_in_one_dtype(others));
}

}  // namespace primfuse::table
