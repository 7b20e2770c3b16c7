// The table of rule cases: a new rule adds a row.

#include <cmath>
#include <limits>
#include <numbers>

#include "decomp/rules.h"
#include "tests/decomp/references.h"

namespace primfuse {
namespace {

using namespace reference;
using enum DType;
using In = const Tensors&;
using Cases = std::vector<RuleCase>;

constexpr double inf = std::numeric_limits<double>::infinity();

const std::vector<DType> reals = {f16, bf16, f32, f64};
const std::vector<DType> integers = {i8, i16, i32, i64, u8, u16, u32, u64};
const std::vector<DType> signed_numbers = concatenated(reals, {i8, i16, i32, i64});
const std::vector<DType> wide_numbers = concatenated(reals, {i32, i64, u32});
const std::vector<DType> numbers = concatenated(reals, integers);
const std::vector<DType> bits = concatenated(integers, {boolean});
const std::vector<DType> all_dtypes = concatenated(reals, bits);

constexpr RuleCase::Input small{-9, 9};
constexpr RuleCase::Input small_vector{-9, 9, true};
constexpr RuleCase::Input positive{0.01, 100};
constexpr RuleCase::Input near_one{0.5, 2};

/// Calls the rule on the inputs, and then the attributes.
template <typename... Attributes>
RuleCase::Build op(const char* rule, const Attributes&... attributes) {
  return [=](In x) {
    std::vector<Arg> arguments;
    for (const Tensor& operand : x) arguments.push_back({"", operand});
    (arguments.push_back(glue::as_argument(attributes)), ...);
    return standard_rules().call(x[0].graph(), rule, arguments).at(0).value();
  };
}

RuleCase unary(const char* rule, const std::vector<DType>& dtypes, RuleCase::Input input, double (*f)(double),
               RuleCase::Tolerance tolerance = {}) {
  return {rule, dtypes, {input}, op(rule), each(f), tolerance};
}

/// The second operand is broadcast.
RuleCase binary(const char* rule, const std::vector<DType>& dtypes, double (*f)(double, double),
                RuleCase::Input right = small_vector, RuleCase::Tolerance tolerance = {}) {
  return {rule, dtypes, {small, right}, op(rule), each(f), tolerance};
}

uint64_t pattern(double x) { return static_cast<int64_t>(x); }
double from_pattern(uint64_t bits) { return static_cast<int64_t>(bits); }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double floored_mod(double a, double b) { return std::fmod(a, b) + (std::fmod(a, b) * b < 0 ? b : 0); }
double largest(const Line& v) { return v.empty() ? -inf : std::ranges::max(v); }
double sum_of_exp(const Line& v) {
  return total(mapped(v, [](double x) { return std::exp(x); }));
}
double variance(const Line& v) {
  return average(mapped(v, [mu = average(v)](double x) { return (x - mu) * (x - mu); }));
}

double tanh_gelu(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Line softmax_row(const Line& v, Operands) {
  return mapped(v, [sum = sum_of_exp(v)](double x) { return std::exp(x) / sum; });
}

Line log_softmax_row(const Line& v, Operands) {
  return mapped(v, [sum = sum_of_exp(v)](double x) { return x - std::log(sum); });
}

/// Applies whichever of a scale and a bias follow the first operand.
Line affine(Line v, Operands x) {
  for (size_t j = 0; j < v.size(); ++j)
    v[j] = v[j] * (x.size() > 1 ? x[1].data[j] : 1) + (x.size() > 2 ? x[2].data[j] : 0);
  return v;
}

Line layer_norm_row(const Line& v, Operands x) {
  return affine(mapped(v, [mu = average(v),
                           sigma = std::sqrt(variance(v) + 1e-5)](double e) { return (e - mu) / sigma; }),
                x);
}

Line rms_norm_row(const Line& v, Operands x) {
  const double root = std::sqrt(average(mapped(v, [](double e) { return e * e; })) + 1e-5);
  return affine(mapped(v, [&](double e) { return e / root; }), x);
}

Values times_transposed(Operands x) {
  return matrix(rows(x), rows(x), [&](int64_t i, int64_t j) {
    const Line left = row(x[0], i);
    return static_cast<double>(std::inner_product(left.begin(), left.end(), row(x[1], j).begin(), 0.0L));
  });
}

/// The columns first, first + step, ... of the first operand.
Values columns(Operands x, int64_t first, int64_t step, int64_t count) {
  return matrix(rows(x), count, [&](int64_t i, int64_t j) { return at(x[0], i, first + j * step); });
}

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

Cases composite_cases() {
  constexpr RuleCase::Input tails{-30, 30};
  return {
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
      {"dropout", reals, {small}, op("dropout", arg("is_test") = true), each([](double x) { return x; })},
      {"dropout_downgrade",
       reals,
       {small},
       op("dropout", arg("p") = 0.1, arg("is_test") = true, arg("mode") = "downgrade_in_infer"),
       each([](double x) { return x * 0.9; }),
       {2}},
  };
}

Cases row_cases() {
  return {
      {"sum", wide_numbers, {{0, 9}}, op("sum", 1), of_rows(total), {16}},
      {"prod",
       reals,
       {{0.97, 1.03}},
       op("prod", 0, true),
       of_columns([](const Line& v) { return std::accumulate(v.begin(), v.end(), 1.0, std::multiplies()); }),
       {16}},
      {"max", reals, {small}, op("max", -1), of_rows(largest)},
      {"min",
       all_dtypes,
       {small},
       op("min", 0, true),
       of_columns([](const Line& v) { return std::ranges::min(v); }),
       {},
       1},
      {"mean", reals, {{1, 3000}}, op("mean", 1), of_rows(average), {16}},
      {"mean_of_columns", reals, {small}, op("mean", 0, true), of_columns(average), {16, 1}},
      {"mean_of_integers", integers, {{-100, 100}}, op("mean", 1), of_rows(average), {}, 1},
      {"mean_of_all",
       reals,
       {positive},
       op("mean"),
       [](Operands x) { return Values{{}, {average(x[0].data)}}; },
       {16}},
      {"logsumexp",
       reals,
       {small},
       op("logsumexp", 1),
       of_rows([](const Line& v) { return std::log(sum_of_exp(v)); }),
       {16, 1}},
      {"argmax",
       all_dtypes,
       {small},
       op("argmax", -1),
       of_rows([](const Line& v) -> double { return std::ranges::max_element(v) - v.begin(); }),
       {},
       1},
      {"argmin",
       all_dtypes,
       {small},
       op("argmin", 0, true),
       of_columns([](const Line& v) -> double { return std::ranges::min_element(v) - v.begin(); }),
       {},
       1},
      {"softmax", reals, {small}, op("softmax"), each_row(softmax_row), {32}},
      {"softmax_of_columns",
       reals,
       {small},
       op("softmax", 0),
       [](Operands x) {
         return matrix(rows(x), cols(x),
                       [&](int64_t i, int64_t j) { return softmax_row(column(x[0], j), x)[i]; });
       },
       {32}},
      {"log_softmax", reals, {small}, op("log_softmax"), each_row(log_softmax_row), {16, 1}},
      {"layer_norm",
       reals,
       {small, {0.5, 2, true}, small_vector},
       op("layer_norm"),
       each_row(layer_norm_row),
       {32, 1}},
      {"layer_norm_bare", reals, {{-3000, 3000}}, op("layer_norm"), each_row(layer_norm_row), {32, 1}},
      {"layer_norm_mean",
       reals,
       {positive},
       [](In x) { return *call_all("layer_norm", x[0])[1]; },
       of_rows(average),
       {16}},
      {"layer_norm_variance",
       reals,
       {small},
       [](In x) { return *call_all("layer_norm", x[0])[2]; },
       of_rows(variance),
       {16, 1}},
      {"rms_norm", reals, {{-3000, 3000}, small_vector}, op("rms_norm"), each_row(rms_norm_row), {16}},
      {"matmul", wide_numbers, {near_one, near_one}, op("matmul", false, true), times_transposed, {32}},
  };
}

Cases shape_cases() {
  const std::vector<DType> sizes = {boolean, i8, bf16, f32, i64};
  return {
      {"reshape",
       sizes,
       {small},
       op("reshape", Ints{0, 1, -1}),
       reshaped([](int64_t r, int64_t c) { return Ints{r, 1, c}; }),
       {},
       1},
      {"flatten", sizes, {small}, op("flatten", 0, -1), reshaped([](int64_t r, int64_t c) {
         return Ints{r * c};
       })},
      {"unsqueeze", sizes, {small}, op("unsqueeze", Ints{2, 0}), reshaped([](int64_t r, int64_t c) {
         return Ints{1, r, c, 1};
       })},
      {"squeeze",
       sizes,
       {small},
       [](In x) { return call("squeeze", call("unsqueeze", x[0], 1), -2); },
       reshaped([](int64_t r, int64_t c) { return Ints{r, c}; })},
      {"transpose",
       sizes,
       {small},
       op("transpose", Ints{-1, 0}),
       [](Operands x) {
         return matrix(cols(x), rows(x), [&](int64_t i, int64_t j) { return at(x[0], j, i); });
       }},
      {"expand",
       sizes,
       {small},
       op("expand", Ints{2, -1, -1}),
       [](Operands x) { return Values{{2, rows(x), cols(x)}, concatenated(x[0].data, x[0].data)}; }},
      {"slice",
       sizes,
       {small},
       op("slice", 1, 1, -1),
       [](Operands x) { return columns(x, 1, 1, std::max<int64_t>(cols(x) - 2, 0)); }},
      {"strided_slice",
       sizes,
       {small},
       op("strided_slice", 1, -1, std::numeric_limits<int64_t>::min(), -3),
       [](Operands x) { return columns(x, cols(x) - 1, -3, (cols(x) + 2) / 3); }},
      {"split",
       sizes,
       {small},
       [](In x) { return *call_all("split", x[0], Ints{1, -1}, 1)[1]; },
       [](Operands x) { return columns(x, 1, 1, cols(x) - 1); },
       {},
       1},
      {"split_with_num",
       sizes,
       {small, small},
       [](In x) { return *call_all("split_with_num", call("concat", x, 1), 2, 1)[1]; },
       each([](double, double b) { return b; })},
      {"concat",
       sizes,
       {small, small},
       [](In x) { return call("concat", x); },
       [](Operands x) { return Values{{2 * rows(x), cols(x)}, concatenated(x[0].data, x[1].data)}; }},
      {"stack",
       sizes,
       {small, small},
       [](In x) { return call("stack", x, -1); },
       [](Operands x) {
         const auto element = [&](int64_t i, int64_t k) { return x[k].data[i]; };
         return with_shape(matrix(rows(x) * cols(x), 2, element), {rows(x), cols(x), 2});
       }},
      {"gather",
       sizes,
       {small},
       op("gather", Ints{0, -1}, 1),
       [](Operands x) { return columns(x, 0, cols(x) - 1, 2); },
       {},
       1},
      {"shape",
       {f32},
       {small},
       op("shape"),
       [](Operands x) { return Values{{2}, Line(x[0].shape.begin(), x[0].shape.end())}; }},
      {"full_like", numbers, {small}, op("full_like", 7), each([](double) { return 7.0; })},
      {"full",
       {f32},
       {small},
       [](In x) { return call("full", call("shape", x[0]), x[0].dim(1)); },
       [](Operands x) { return Values{x[0].shape, Line(x[0].data.size(), cols(x))}; }},
      {"arange",
       {f32},
       {small},
       [](In x) { return call("arange", call("gather", call("shape", x[0]), 1), 0, -2); },
       [](Operands x) {
         const int64_t count = (cols(x) + 1) / 2;
         return with_shape(matrix(1, count, [&](int64_t, int64_t j) { return cols(x) - 2 * j; }), {count});
       }},
  };
}

}  // namespace

const std::vector<RuleCase>& rule_cases() {
  static const Cases cases = concatenated(concatenated(elementwise_cases(), composite_cases()),
                                          concatenated(row_cases(), shape_cases()));
  return cases;
}

}  // namespace primfuse
