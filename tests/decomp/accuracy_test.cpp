// The math functions as a user's library has them, against libm in long double. Each test prints its worst
// error.

#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

using Exact = long double;

struct Function {
  std::string name;
  Exact (*unary)(Exact);
  Exact (*binary)(Exact, Exact) = nullptr;
};

const Function functions[] = {
    {"exp", expl},     {"expm1", expm1l},     {"log", logl},        {"log1p", log1pl}, {"log2", log2l},
    {"log10", log10l}, {"tanh", tanhl},       {"erf", erfl},        {"erfc", erfcl},   {"sin", sinl},
    {"cos", cosl},     {"tan", tanl},         {"asin", asinl},      {"acos", acosl},   {"atan", atanl},
    {"sinh", sinhl},   {"cosh", coshl},       {"asinh", asinhl},    {"acosh", acoshl}, {"atanh", atanhl},
    {"pow", {}, powl}, {"atan2", {}, atan2l}, {"hypot", {}, hypotl}};

template <typename Real>
std::vector<double> edges() {
  using Limits = std::numeric_limits<Real>;
  std::vector<double> values = {0,
                                0.5,
                                1,
                                2,
                                3,
                                10,
                                1e-10,
                                1e10,
                                0x1p20,
                                0x1p53,
                                std::numbers::pi,
                                std::numbers::pi / 2,
                                1 - Limits::epsilon() / 2,
                                1 + Limits::epsilon(),
                                std::log(Limits::max()),
                                std::log(Limits::max()) + 0.5,
                                std::log(Limits::denorm_min()),
                                Limits::denorm_min(),
                                Limits::min(),
                                Limits::max(),
                                Limits::infinity(),
                                Limits::quiet_NaN()};
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

/// By turns: any bits, a moderate number, one near 1 or -1, and one near a multiple of pi / 2.
template <typename Real>
double sample(std::mt19937_64& random) {
  const auto up_to = [&](double limit) { return std::uniform_real_distribution(-limit, limit)(random); };
  const uint64_t bits = random();
  switch (random() % 8) {
    case 0:
      return sizeof(Real) == 8 ? std::bit_cast<double>(bits)
                               : std::bit_cast<float>(static_cast<uint32_t>(bits));
    case 1: return std::copysign(1 + std::ldexp(up_to(1), -static_cast<int>(bits % 40)), up_to(1));
    case 2: return std::round(up_to(1000)) * std::numbers::pi / 2;
    case 3: return up_to(1);
    case 4: return up_to(4);
    default: return std::ldexp(up_to(1), static_cast<int>(bits % 16) - 4);
  }
}

template <typename Real>
double ulp_error(double got, Exact wanted) {
  using Limits = std::numeric_limits<Real>;
  const auto rounded = static_cast<Real>(wanted);
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) == std::isnan(wanted) ? 0 : HUGE_VAL;
  if (std::signbit(got) != std::signbit(wanted)) return HUGE_VAL;
  if (std::isinf(got) || std::isinf(rounded)) return got == rounded ? 0 : HUGE_VAL;
  const int exponent = std::ilogb(std::max(std::abs(rounded), Limits::min()));
  return static_cast<double>(std::ldexp(std::abs(got - wanted), Limits::digits - 1 - exponent));
}

template <typename Real>
void expect_within(const Function& function, DType dtype, double most_ulp) {
  std::vector<double> xs, ys;
  for (const double x : edges<Real>()) {
    for (const double y : edges<Real>()) xs.push_back(x), ys.push_back(y);
  }
  const char* asked = std::getenv("PRIMFUSE_SAMPLES");
  std::mt19937_64 random;
  for (int count = asked ? std::stoi(asked) : 100000; count > 0; --count) {
    xs.push_back(sample<Real>(random));
    ys.push_back(random() % 4 == 0 ? std::round(sample<Real>(random)) : sample<Real>(random));
  }
  const Array x = array_of(dtype, {std::ssize(xs)}, xs), y = array_of(dtype, {std::ssize(ys)}, ys);
  const Compiled model(fmt::format("func f(x: {0}[n], y: {0}[n]) -> (z) {{ z = {1}({2}) }}", dtype,
                                   function.name, function.binary ? "x, y" : "x"));
  const std::vector<double> got = values_of(model(x, y));
  std::tuple<double, double, double> worst;
  for (int64_t i = 0; i < x.size(); ++i) {
    const double a = x.at(i).as_real(), b = y.at(i).as_real();
    const double error = ulp_error<Real>(got[i], function.binary ? function.binary(a, b) : function.unary(a));
    if (error > std::get<0>(worst)) worst = {error, a, b};
  }
  const auto [error, a, b] = worst;
  fmt::print("{} {}: {:.2f} ULP at {}, {}\n", dtype, function.name, error, a, b);
  EXPECT_LE(error, most_ulp);
}

class Accuracy : public testing::TestWithParam<Function> {};

TEST_P(Accuracy, F32IsWithinFourUlp) { expect_within<float>(GetParam(), DType::f32, 4); }
TEST_P(Accuracy, F64IsWithinTwoUlp) { expect_within<double>(GetParam(), DType::f64, 2); }

INSTANTIATE_TEST_SUITE_P(Math, Accuracy, testing::ValuesIn(functions),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace primfuse
