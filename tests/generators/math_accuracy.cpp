#include "tests/generators/math_accuracy.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "generators/vector_math.h"
#include "ir/error.h"
#include "tests/generators/elementwise_loop.h"

namespace primfuse::test {
namespace {

using Halide::Expr;
using Halide::Target;
using Limits = std::numeric_limits<float>;

Expr sigmoid(const Expr& x, const Target& target) {
  return 1 / (1 + vector_math::exp_beside_one(-x, target));
}

Expr exp_of_negative(const Expr& x, const Target& target) {
  return vector_math::exp_of_negative(-abs(x), target);
}

Expr softplus(const Expr& x, const Target& target) {
  return select(x < 0, 0, x) + vector_math::log1p(vector_math::exp(-abs(x), target), target);
}

struct Function {
  std::string_view name;
  Expr (*build)(const Expr& x, const Expr& y, const Target&);
  double (*reference)(double x, double y);
};

template <Expr (*build)(const Expr&, const Target&), double (*reference)(double)>
constexpr Function unary(std::string_view name) {
  return {name, [](const Expr& x, const Expr&, const Target& target) { return build(x, target); },
          [](double x, double) { return reference(x); }};
}

/// Its formula gives 0 once exp(-x) overflows.
double exact_sigmoid(double x) { return -x > std::log(double{Limits::max()}) ? 0 : 1 / (1 + std::exp(-x)); }
double exact_exp_of_negative(double x) { return std::exp(-std::abs(x)); }
double exact_softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

const Function functions[] = {
    unary<vector_math::exp, std::exp>("exp"),
    unary<vector_math::expm1, std::expm1>("expm1"),
    unary<vector_math::log, std::log>("log"),
    unary<vector_math::log1p, std::log1p>("log1p"),
    unary<vector_math::tanh, std::tanh>("tanh"),
    unary<vector_math::erf, std::erf>("erf"),
    unary<vector_math::sin, std::sin>("sin"),
    unary<vector_math::cos, std::cos>("cos"),
    unary<sigmoid, exact_sigmoid>("sigmoid"),
    unary<softplus, exact_softplus>("softplus"),
    unary<exp_of_negative, exact_exp_of_negative>("exp_of_negative"),
    {"pow", vector_math::pow, std::pow},
};

double ulp_error(float got, double wanted) {
  const auto rounded = static_cast<float>(wanted);
  if (std::isnan(got) && std::isnan(wanted)) return 0;
  if (std::isnan(got) || std::isnan(wanted) || std::signbit(got) != std::signbit(wanted)) return HUGE_VAL;
  if (std::isinf(got) || std::isinf(rounded)) return got == rounded ? 0 : HUGE_VAL;
  const double error = std::abs(got - wanted);
  const double binade = std::bit_cast<float>(std::bit_cast<uint32_t>(rounded) & 0x7f800000U);
  return error / (std::max<double>(binade, Limits::min()) * Limits::epsilon());
}

struct Samples {
  std::vector<float> x, y;

  void add(float first, float second) {
    x.push_back(first);
    y.push_back(second);
  }
};

/// All pairs of the special values, and of numbers at which some function changes its behaviour.
Samples edge_cases() {
  std::vector<float> edges = {0,
                              0.5f,
                              1,
                              2,
                              3,
                              127,
                              128,
                              149,
                              1e10f,
                              1e-10f,
                              0x1p24f,
                              0x1p24f - 1,
                              87.33654f,
                              88.72283f,
                              88.72284f,
                              0x1.f37c8ap95f,
                              1 - Limits::epsilon() / 2,
                              1 + Limits::epsilon(),
                              Limits::denorm_min(),
                              Limits::min(),
                              Limits::max(),
                              Limits::infinity(),
                              Limits::quiet_NaN()};
  for (size_t i = edges.size(); i-- > 0;) edges.push_back(-edges[i]);
  Samples samples;
  for (const float x : edges) {
    for (const float y : edges) samples.add(x, y);
  }
  return samples;
}

/// An exponent that puts |x|^y anywhere in the normal range, where errors of the logarithm grow most.
/// It is whole for a negative x.
float exponent_for(float x, std::minstd_rand& random) {
  const float y = std::uniform_real_distribution<float>(-126, 127)(random) / std::log2(std::abs(x));
  return x < 0 ? std::trunc(y) : y;
}

class ErrorMeter {
 public:
  explicit ErrorMeter(const Function& function) : function_(function) {
    for (const Target& target : runnable_targets()) {
      const auto body = [&](const auto& x) { return std::vector{function.build(x[0], x[1], target)}; };
      loops_.emplace_back(Halide::Float(32), 2, body, target);
      worst_.push_back({target.to_string()});
    }
  }

  void measure(Samples samples) {
    const int count = std::ssize(samples.x);
    std::vector<double> wanted(count);
    std::ranges::transform(samples.x, samples.y, wanted.begin(), function_.reference);
    for (size_t k = 0; k < loops_.size(); ++k) {
      const Halide::Buffer<float> got = loops_[k]({Halide::Buffer<float>(samples.x.data(), count),
                                                   Halide::Buffer<float>(samples.y.data(), count)})[0];
      const float* values = got.data();
      for (int i = 0; i < count; ++i) {
        const double ulp = ulp_error(values[i], wanted[i]);
        if (ulp > worst_[k].ulp) worst_[k] = {worst_[k].target, ulp, samples.x[i], samples.y[i]};
      }
    }
  }

  const std::vector<WorstError>& worst() const { return worst_; }

 private:
  const Function& function_;
  std::vector<ElementwiseLoop> loops_;
  std::vector<WorstError> worst_;
};

}  // namespace

std::vector<std::string_view> measured_functions() {
  std::vector<std::string_view> names;
  for (const Function& function : functions) names.push_back(function.name);
  return names;
}

std::vector<WorstError> measure_worst_error(std::string_view function, uint32_t stride) {
  const auto* found = std::ranges::find(functions, function, &Function::name);
  if (found == std::end(functions)) fail("no math function is called '{}'", function);
  ErrorMeter meter(*found);
  meter.measure(edge_cases());

  constexpr int batch = 16384;
  const bool is_binary = function == "pow";
  std::minstd_rand random;
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    Samples samples{std::vector<float>(batch), std::vector<float>(batch)};
    for (int i = 0; i < batch; ++i, bits += stride) {
      samples.x[i] = std::bit_cast<float>(static_cast<uint32_t>(bits));
      if (is_binary) samples.y[i] = exponent_for(samples.x[i], random);
    }
    meter.measure(std::move(samples));
  }
  return meter.worst();
}

}  // namespace primfuse::test
