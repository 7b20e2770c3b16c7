// Gradients at kinks, ties and extremes, where differences say nothing. Kinks and ties have Paddle's values.

#include <gmock/gmock.h>

#include "tests/passes/plan_of.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

struct SpecialPoint {
  const char* formula;
  std::vector<double> x, gradient;
};

// clang-format off
const std::vector<SpecialPoint> kinks = {
    {"relu(x)", {0}, {0}},
    {"leaky_relu(x, 0.25)", {0}, {1}},
    {"elu(x, 0.5)", {0}, {0.5}},
    {"celu(x, 0.5)", {0}, {1}},
    {"prelu(x, 0.25)", {0}, {0.25}},
    {"relu6(x)", {0, 6}, {0, 0}},
    {"hardtanh(x, -1, 2)", {-1, 2}, {0, 0}},
    {"hardsigmoid(x, 0.25, 0.5)", {-2, 2}, {0, 0}},
    {"hardswish(x)", {-3, 3}, {0, 1}},
    {"clip(x, -1, 2)", {-1, 2}, {1, 1}},
    {"softshrink(x, 1)", {-1, 1}, {0, 0}},
    {"abs(x) + sign(x) + floor(x)", {0}, {0}},
    {"maximum(x, 1) + 4 * minimum(x, 1)", {1}, {2.5}},
    {"fmax(x[0], x[1])", {1, 1}, {1, 0}},
    {"max(x)", {2, 1, 2}, {0.5, 0, 0.5}},
    {"amin(x)", {1, 1, 2}, {0.5, 0.5, 0}},
    {"pool1d(x[none, none], 2)", {1, 1, 0, 2}, {1, 0, 0, 1}},
    {"topk(x, 1)", {2, 2}, {1, 0}},
    {"p_norm(x, 2)", {0, 0}, {0, 0}},
    {"p_norm(x, inf)", {2, -2, 1}, {1, -1, 0}},
    {"stop_gradient(x) * x", {3}, {3}},
};

const std::vector<SpecialPoint> extremes = {
    {"sigmoid(x)", {-100, 100, -1e30}, {0, 0, 0}},
    {"silu(x)", {-100, 100, -1e30}, {0, 1, 0}},
    {"gelu(x)", {-100, 100, 0}, {0, 1, 0.5}},
    {"gelu(x, approximate=true)", {-100, 100, 0}, {0, 1, 0.5}},
    {"softplus(x) + mish(x) - logsigmoid(-x)", {-100, 100}, {0, 3}},
    {"elu(x) + tanh(x)", {-100, 100}, {0, 1}},
    {"selu(x, 1, 1) + celu(x)", {-100, 100}, {0, 2}},
    {"x ** 2 + x ** 3 + x ** 1 + x ** 0", {0}, {1}},
    {"x[0] ** x[1]", {0, 2}, {0, 0}},
    {"x[0] ** x[1]", {0, 0}, {0, 0}},
    {"softmax(x)[0]", {1, -INFINITY, 1}, {0.25, 0, -0.25}},
    {"softmax(where(x > 0, x, -inf))[0]", {1, -1, 1}, {0.25, 0, -0.25}},
    {"log_softmax(x)[0]", {1, -INFINITY, 1}, {0.5, 0, -0.5}},
    {"logsumexp(x)", {200, -INFINITY, 200}, {0.5, 0, 0.5}},
    {"where(x > 0, sqrt(x) + log(x), 0)", {-1, 0, 1}, {0, 0, 1.5}},
    {"prod(x)", {2, 0, 3}, {0, 6, 0}},
    {"cumprod(x, 0)", {2, 0, 3}, {1, 8, 0}},
    {"layer_norm(x[none])[0, 0]", {1e4, 1e4}, {158.1139, -158.1139}},
};
// clang-format on

/// One library has them all.
void expect_gradients(const std::vector<SpecialPoint>& points) {
  std::vector<std::string> inputs, body, outputs;
  std::vector<Array> arrays;
  for (size_t i = 0; i < points.size(); ++i) {
    inputs.push_back(fmt::format("x{}: f32[{}]", i, points[i].x.size()));
    body.push_back(fmt::format("x = x{0}\n g{0} = grad({1}, [x])", i, points[i].formula));
    outputs.push_back(fmt::format("g{}", i));
    arrays.push_back(array_of(DType::f32, {std::ssize(points[i].x)}, points[i].x));
  }
  const std::vector<Array> got =
      Compiled(primitives_of(joined(inputs), joined(body, "\n"), joined(outputs))).run(arrays);
  for (size_t i = 0; i < points.size(); ++i) {
    EXPECT_THAT(got[i], IsClose(array_of(DType::f64, arrays[i].shape(), points[i].gradient), {1e-5, 1e-30}))
        << points[i].formula;
  }
}

TEST(SpecialPoints, KinksAndTiesAreAsInPaddle) { expect_gradients(kinks); }
TEST(SpecialPoints, ExtremesGiveNoNaN) { expect_gradients(extremes); }

}  // namespace
}  // namespace primfuse
