// Winograd's convolutions of reals: when they are chosen, their errors, and their branch for special values.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>

#include "decomp/decompose.h"
#include "decomp/ops.h"
#include "ir/prim.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/schedules/spatial.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

TEST_F(Spatial, AConvolutionTooLargeForWinogradsTilesIsDirect) {
  const Tensor x = graph.input("x", {DType::f32, {1, 128, 2160, 3840}});
  graph.output("y", conv(x, weights({128, 128, 3, 3}), {}, square(3, 1, 1), 1));
  for (const auto& [bytes, most, is_late] : make_plan(graph).slots)
    EXPECT_LE(bytes.constant(), int64_t{4} * 128 * 2162 * 3842);
}

/// Tiles of 2 x 2 with stored transforms, and of 4 x 4 with weights that each call transforms.
struct WinogradCase {
  int64_t channels;
  int64_t products;
};
constexpr WinogradCase winograd_cases[] = {{32, 16}, {56, 36}};

TEST_F(Spatial, WinogradStaysWithinThePromiseAndTakesFewerProducts) {
  for (const auto& [channels, products] : winograd_cases) {
    graph = Graph();
    const Tensor x =
        image(channels) + 3;  // What follows a ReLU has a mean, which the transforms must cancel.
    const Tensor w = weights({channels + 3, channels, 3, 3});
    const Windows windows{{3, 3}, {1, 1}, {1, 1}, {{1, 0}, {2, 1}}};
    const Tensor y = conv(x, w, {}, windows, 1);
    const Tensor exact = conv(cast(x, DType::f64), cast(w, DType::f64), {}, windows, 1);
    graph.output("error", sqrt(sum(square(cast(y, DType::f64) - exact)) / maximum(sum(square(exact)), 1)));
    const DimValues dims = {{"n", 1}, {"h", 6}, {"w", 7}};
    EXPECT_LT(Compiled(graph)(random_inputs(graph, dims)[0]).at(0).as_real(), 2e-6) << channels;
    const Plan plan = make_plan(graph);
    const auto is_winograds = [depth = channels, count = products](const Kernel& kernel) {
      return kernel.kind() == KernelKind::dot && kernel.extent_of(kernel.reduced_axes()) == depth &&
             kernel.axes[0].extent == count;
    };
    EXPECT_EQ(std::ranges::count_if(plan.kernels, is_winograds), 1) << to_text(plan);
  }
}

TEST_F(Spatial, OnlyAnImageThatRepaysItHasItsWeightsTransformedInEachCall) {
  const auto stored_floats = [](bool batch_is_open, std::optional<int64_t> side) {
    Graph own;
    const Dim extent = side ? Dim(*side) : own.dim("side");
    const Shape shape = {batch_is_open ? own.dim("n") : 1, 128, extent, extent};
    const Tensor w = prim::constant(own, uniform({128, 128, 3, 3}, -1, 1));
    own.output("y", conv(own.input("x", {DType::f32, shape}), w, {}, square(3, 1, 1), 1));
    size_t bytes = 0;
    const Plan plan = make_plan(own);
    for (const Array& constant : plan.constants) bytes += constant.bytes().size();
    return bytes / sizeof(float) / 128 / 128;
  };
  EXPECT_EQ(stored_floats(true, 28), 9U);
  EXPECT_EQ(stored_floats(true, 7), 16U);
  EXPECT_EQ(stored_floats(false, std::nullopt), 16U);
}

TEST_F(Spatial, WinogradWithTilesOf4) {
  graph.output("y", relu(conv(image(56), weights({49, 56, 3, 3}), weights({49}), square(3, 1, 1), 1)));
  // This bounds each element. The promise, which is about norms, has its test above.
  expect_matches_interpreter(
      graph,
      {{{"n", 1}, {"h", 5}, {"w", 4}}, {{"n", 2}, {"h", 6}, {"w", 19}}, {{"n", 0}, {"h", 7}, {"w", 8}}},
      5e-5);
}

TEST_F(Spatial, Winograd) {
  expect_right(relu(conv(image(32), weights({33, 32, 3, 3}), weights({33}), square(3, 1, 1), 1)));
}

TEST_F(Spatial, WinogradGivesTheInfinitiesAndNansOfThePlainConvolution) {
  for (const auto& [channels, products] : winograd_cases) {
    graph = Graph();
    Array w = weights({channels, channels, 3, 3}).producer_as<Constant>()->value;
    for (int64_t i = 4; i < w.size(); i += 31) w.set(i, Scalar::real(i % 2 == 0 ? 0 : 1e-12));
    const Tensor x = image(channels);
    graph.output("y", relu(conv(x, prim::constant(graph, w), {}, square(3, 1, 1), 1)) + x);
    ASSERT_THAT(to_text(make_plan(graph)), testing::HasSubstr("if "));
    const Compiled compiled(graph);
    const DimValues dims = {{"n", 1}, {"h", 6}, {"w", 7}};
    for (const double rare : {HUGE_VAL, -HUGE_VAL, std::nan(""), 2e38}) {
      Array input = random_inputs(graph, dims)[0];
      for (const int place : {17, 19, 60}) input.set(place, Scalar::real(place == 19 ? -rare : rare));
      const Array expected = interpret(graph, {input}, dims)[0];
      const Array got = compiled(input);
      for (int64_t i = 0; i < got.size(); ++i) {
        const double want = expected.at(i).as_real();
        const double scale = std::isfinite(rare) ? rare : 10;
        EXPECT_THAT(got.at(i).as_real(), testing::NanSensitiveDoubleNear(want, 1e-6 * scale))
            << rare << " at " << i;
      }
    }
  }
}

TEST_F(Spatial, WinogradTakesWeightsThatAScaleHasFoldedInto) {
  const Tensor y = conv(image(32), weights({32, 32, 3, 3}), {}, square(3, 1, 1), 1);
  expect_right(relu(y * weights({32, 1, 1}) + weights({32, 1, 1})));
  EXPECT_THAT(to_text(make_plan(graph)), testing::HasSubstr("if "));
}

TEST_F(Spatial, AHugeValueLeavesTheTinyOnesOfAnotherImageWhole) {
  graph.output("y", conv(image(32), weights({32, 32, 3, 3}), {}, square(3, 1, 1), 1));
  const Compiled compiled(graph);
  Array images = uniform({2, 32, 5, 5}, -1e-33, 1e-33);
  const auto second = [&] { return compiled(images).strided({288}, 800, {1}); };
  const Array expected = second();
  images.set(7, Scalar::real(2e38));
  EXPECT_EQ(second(), expected);
}

TEST(Winograd, LeavesTheValuesOfReplaceableWeightsOutOfThePlan) {
  const auto plan_text = [](double low, double high) {
    Graph graph;
    const Tensor w = prim::constant(graph, uniform({32, 32, 3, 3}, low, high));
    graph.output("y", conv(graph.input("x", {DType::f32, {1, 32, 8, 8}}), w, {}, square(3, 1, 1), 1));
    return to_text(make_plan(graph, {.replaceable_weights = true}));
  };
  for (const double high : {0.0, 1.0, 1e6}) EXPECT_EQ(plan_text(0, high), plan_text(-1, 1)) << high;
}

TEST_F(Spatial, WinogradKeepsWhatFollowsInItsBranchAndStoresItsWeightsOnce) {
  const Tensor x = image(64);
  const Tensor w = weights({64, 64, 3, 3});
  graph.output("y", relu(conv(silu(conv(x, w, {}, square(3, 1, 1), 1)), w, {}, square(3, 1, 1), 1) + x));
  const Plan plan = make_plan(decompose(graph, standard_rules()));
  EXPECT_TRUE(std::holds_alternative<statement::If>(plan.body.statements.back().action)) << to_text(plan);
  size_t bytes = 0;
  for (const Array& constant : plan.constants) bytes += constant.bytes().size();
  EXPECT_LT(bytes, sizeof(float) * 18 * 64 * 64);
  EXPECT_THAT(to_text(make_plan(decompose(graph, standard_rules()), {.target = Target::cuda})),
              testing::Not(testing::HasSubstr("if ")));
}

TEST_F(Spatial, WinogradAndSeparableLayersRunAStripAtATime) {
  const Tensor dense = conv(image(32), weights({32, 32, 3, 3}), {}, square(3, 1, 1), 1);
  const Tensor depthwise = relu(conv(dense, weights({32, 1, 3, 3}), {}, square(3, 1, 1), 32));
  graph.output("y", conv(depthwise, weights({20, 32, 1, 1}), {}, square(1, 1, 0), 1));
  const Plan plan = make_plan(graph);
  ASSERT_EQ(plan.chains.size(), 3U) << "one is in the branch for special values\n" << to_text(plan);
  EXPECT_GE(plan.chains[0].launches.size(), 2U);
  expect_matches_interpreter(graph, {{{"n", 2}, {"h", 5}, {"w", 67}}}, 2e-5);
}

/// A convolution that is just large enough for tiles of 6 or 8 points along an axis.
struct TapsCase {
  Ints taps, extents;
  int64_t products;  ///< Of a tile.
};

class WinogradByAxes : public Spatial, public testing::WithParamInterface<TapsCase> {
 protected:
  static constexpr int64_t inputs = 96, outputs = 83;

  Tensor image_of(const Shape& extents) {
    return graph.input("x", {DType::f32, concatenated(Shape{graph.dim("n"), inputs}, extents)});
  }
  Tensor whole_image() { return image_of({GetParam().extents.begin(), GetParam().extents.end()}); }
  Tensor filters() { return weights(concatenated(Ints{outputs, inputs}, GetParam().taps)); }

  /// In the type of `x`. The padding differs at the two ends.
  static Tensor convolved(Tensor x, Tensor w) {
    const Ints& taps = GetParam().taps;
    const Ints ones(taps.size(), 1);
    return conv(x, cast(w, x.dtype()), {}, {taps, ones, ones, {Shape(taps.size(), 2), Shape(taps.size(), 1)}},
                1);
  }

  int64_t winograd_dots() const {
    return std::ranges::count_if(make_plan(graph).kernels, [](const Kernel& kernel) {
      return kernel.kind() == KernelKind::dot && kernel.extent_of(kernel.reduced_axes()) == inputs &&
             kernel.axes[0].extent == GetParam().products;
    });
  }
};

TEST_P(WinogradByAxes, StaysWithinThePromiseBesideSpecialValues) {
  const Tensor x = whole_image() + 3, w = filters();
  graph.output("y", convolved(x, w));
  EXPECT_EQ(winograd_dots(), 1);
  graph.output("exact", cast(convolved(cast(x, DType::f64), w), DType::f32));
  const Compiled compiled(graph);
  for (const double rare : {1.0, 1e9, HUGE_VAL, std::nan("")}) {
    Array input = random_inputs(graph, {{"n", 2}})[0];
    for (const int place : {17, 19, 600}) input.set(place, Scalar::real(place == 19 ? -rare : rare));
    const std::vector<Array> y = compiled.run({input});
    double error = 0, norm = 0;
    for (int64_t i = 0; i < y[0].size(); ++i) {
      const double got = y[0].at(i).as_real(), want = y[1].at(i).as_real();
      if (!std::isfinite(want)) {
        ASSERT_THAT(got, testing::NanSensitiveDoubleEq(want)) << rare << " at " << i;
        continue;
      }
      // The results that a large value does not reach must keep the promise by themselves.
      if (std::abs(want) > 1e3) continue;
      error += (got - want) * (got - want);
      norm += want * want;
    }
    EXPECT_LT(std::sqrt(error / norm), 1e-5) << rare;
  }
}

TEST_F(Spatial, ZerosBesideOrdinaryValuesKeepWinogradsQuickBranch) {
  graph.output("y", conv(image(56), weights({56, 56, 3, 3}), {}, square(3, 1, 1), 1));
  const Compiled compiled(graph);
  constexpr int64_t pixels = 100, elements = 56 * pixels;
  Array images = uniform({2, 56, 10, 10}, -1, 1);
  // The branches round differently, and the whole batch takes one.
  const auto second = [&] { return compiled(images).strided({elements}, elements, {1}); };
  const Array quick = second();
  for (int64_t i = 0; i < elements; ++i) {
    if (i % pixels >= pixels / 2) images.set(i, Scalar::real(0));
  }
  EXPECT_EQ(second(), quick);
  images.set(0, Scalar::real(1e9));
  EXPECT_NE(second(), quick);
}

TEST_P(WinogradByAxes, IsNotForAnImageThatMayBeSmall) {
  for (const bool is_open : {false, true}) {
    graph = Graph();
    const Dim extent = is_open ? graph.dim("length") : 12;
    graph.output("y", convolved(image_of(Shape(GetParam().taps.size(), extent)), filters()));
    EXPECT_EQ(winograd_dots(), 0) << is_open;
  }
}

INSTANTIATE_TEST_SUITE_P(Taps, WinogradByAxes,
                         testing::Values(TapsCase{{3}, {701}, 6}, TapsCase{{5}, {402}, 8},
                                         TapsCase{{1, 5}, {9, 47}, 8}, TapsCase{{7, 1}, {41, 8}, 8},
                                         TapsCase{{3, 3}, {24, 26}, 36}, TapsCase{{5, 3}, {24, 26}, 36},
                                         TapsCase{{5, 5}, {18, 21}, 36}),
                         [](const auto& info) { return fmt::format("{}", fmt::join(info.param.taps, "x")); });

}  // namespace
}  // namespace primfuse
