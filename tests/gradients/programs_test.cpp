// grad in whole programs: through primitives and regions, with open dims, and as kernels.

#include <gmock/gmock.h>

#include "tests/gradients/differences.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

struct GradientProgram {
  const char *name, *body;
  friend std::ostream& operator<<(std::ostream& out, const GradientProgram& each) { return out << each.name; }
};

// Each makes y of x: [n, d] and w: [d].
// clang-format off
constexpr GradientProgram gradient_programs[] = {
    {"slices", "y = sum(sin(x[1:] * x[:-1])) + sum(x[::-1, ::2] ** 2) + sum(w[::-3] ** 3)"},
    {"assignment", "x[:, :1] = w[:1] * 2\n y = sin(x)"},
    {"repeated_indices", "a = x\n a[[0, 0]] = x[[0, -1]] * w\n y = sin(a) + sum(x[[0, 0, -1]] ** 2)"},
    {"scatters", R"(i = arange(n) // 2
        y = sin(prim.scatter(x, i, x * w, 0, "multiply")) + sin(prim.scatter(x, i, x * w, 0, "maximum")))"},
    {"scans", R"(y = cumprod(x, 1) + sin(prim.scan(x * w, "maximum", 0)) + prod(x, [0, 1]))"},
    {"sorts", "y = sort(x * w) * cumsum(w)"},
    {"windows", "y = sin(conv1d(x[none], reshape(tile(w[:1] * [1, 2, 3], [n]), [1, n, 3]), 2, 2, dilations=2))"},
    {"broadcast_at_run_time", "y = sin(x[:, :min(d, 2)] * w[:min(n, min(d, 2))])"},
    {"branch", "y = if sum(x) > 0 { yield sin(x) * w } else { yield x * x }\n z = if sum(x) > 0 { yield x } else { yield cos(y * w) }\n y += z"},
    {"loop", "h, all = for i in n with h = w, row in x { next = tanh(h * row + w)\n yield next, next * h }\n y = all + h"},
    {"reversed_loop", "y = for i in n reversed with h = w { yield sin(h + x[i]) * cast(i, dtype) }"},
    {"nested", R"(y = for i in n with h = w, row in x {
          g = for j in 2 with g = h { z = if j == 0 { yield g * row } else { yield sin(g) + w }  yield z }
          yield g })"},
    {"gradient_in_loop", "y = for i in 3 with h = w { yield h - 0.1 * grad(sum(cos(x * h)), [h]) }"},
};
// clang-format on

class EachProgram : public testing::TestWithParam<GradientProgram> {
 protected:
  static std::string body(std::string_view dtype) {
    std::string text = GetParam().body;
    if (const size_t at = text.find("dtype"); at != std::string::npos) text.replace(at, 5, dtype);
    return text;
  }
};

TEST_P(EachProgram, HasItsDerivatives) {
  expect_derivatives_match_differences(
      fmt::format("func f(x: f64[n, d], w: f64[d]) -> (y) {{ {} }}", body("f64")),
      {uniform(DType::f64, {3, 4}, -1, 1), uniform(DType::f64, {4}, 0.5, 1.5, Seed{1})});
}

TEST_P(EachProgram, CompilesWithOpenDims) {
  const Graph graph =
      primitives_of("x: f32[n, d], w: f32[d]", body("f32") + "\n gx, gw = grad(y, [x, w])", "gx, gw");
  expect_matches_interpreter(graph, grid({1, 3}, {1, 9}), 2e-4);
}

INSTANTIATE_TEST_SUITE_P(Gradients, EachProgram, testing::ValuesIn(gradient_programs),
                         [](const auto& row) { return row.param.name; });

TEST(Gradients, PassThroughALoopThatEndsEarly) {
  const Compiled halving(R"(func f(x: f32[]) -> (g) {
    go, y = for i with go = x > 1, v = x while go { yield v / 2 > 1, v / 2 }
    g = grad(y, [x]) })");
  EXPECT_THAT(values_of(halving(array_of(DType::f32, {}, {7}))), testing::ElementsAre(0.125));
  EXPECT_THAT(values_of(halving(array_of(DType::f32, {}, {0.5}))), testing::ElementsAre(1));
}

TEST(Gradients, TakeACotangentAndAnyOrder) {
  const Compiled powers(R"(func f(x: f16[n], unused: f32[2]) -> (third, zeros) {
    first, zeros = grad(x ** 4, [x, unused], x)
    third = grad(grad(first, [x]), [x]) })");
  const auto results = powers.run({array_of(DType::f16, {2}, {1, 2}), uniform({2}, 1, 2)});
  EXPECT_THAT(values_of(results[0]), testing::ElementsAre(48, 192));
  EXPECT_THAT(values_of(results[1]), testing::ElementsAre(0, 0));
}

TEST(Gradients, RefuseWhatHasNone) {
  const auto expect_refusal = [](const char* body, const char* message) {
    EXPECT_THAT([&] { primitives_of("x: f32[n], k: i32[n]", body); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  };
  expect_refusal("y = grad(x, [k])", "only reals have a gradient, but an x is i32[n]");
  expect_refusal("y = grad(x > 0, [x])", "only reals have a gradient, but y is bool[n]");
  expect_refusal("y = grad(cast(cast(x, i32), f32), [x])",
                 "no gradient passes through this cast of f32 to i32");
  expect_refusal("y = grad(round_to_int8(x, 1), [x])", "round_to_int8, gradient: no gradient passes");
  expect_refusal("z = for i in n with h = x { yield h * uniform([n]) }\n y = grad(z, [x])",
                 "draws random numbers");
  expect_refusal("z = for i in n with h = x { yield concat([h, x]) }\n y = grad(z, [x])",
                 "no gradient passes");
}

TEST(Gradients, OfSoftmaxAndLayerNormAreAKernelForTheInputAndOneForTheParameters) {
  const char* inputs = "x: f32[n, 768], g: f32[n, 768], scale: f32[768], bias: f32[768]";
  EXPECT_EQ(plan_of(inputs, "y = softmax(x)\n gx = grad(y, [x], g)", "y, gx").launches.size(), 1);
  EXPECT_EQ(plan_of(inputs, "y = grad(layer_norm(x, scale, bias), [x], g)").launches.size(), 1);
  const char* whole = "y = layer_norm(x, scale, bias)\n gx, gs, gb = grad(y, [x, scale, bias], g)";
  EXPECT_EQ(plan_of(inputs, whole, "y, gx, gs, gb").launches.size(), 2);
  EXPECT_EQ(plan_of(inputs, whole, "gx, gs, gb").launches.size(), 2);
}

TEST(Gradients, OfLayerNormStoreOnlyTheStatistics) {
  const Graph graph = primitives_of(
      "x: f32[n, d], g: f32[n, d], scale: f32[d], bias: f32[d]",
      "y = layer_norm(x, scale, bias)\n gx, gs, gb = grad(y, [x, scale, bias], g)", "y, gx, gs, gb");
  for (const Slot& slot : make_plan(graph).slots)
    EXPECT_LE(evaluate(slot.bytes, {{"n", 100}, {"d", 100}}), 100 * 4);
  expect_matches_interpreter(graph, grid({0, 3, 131}, {5, 40, 141}), 2e-4);
}

}  // namespace
}  // namespace primfuse
