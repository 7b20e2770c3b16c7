// Constant weights that are folded, lifted or cut into parts.

#include <cmath>

#include "decomp/decompose.h"
#include "tests/schedules/spatial.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

using WeightRewrites = Spatial;

int64_t dots_in(const Plan& plan) {
  return std::ranges::count(plan.launches, KernelKind::dot,
                            [&](const Launch& launch) { return plan.kernels[launch.kernel].kind(); });
}

TEST_F(WeightRewrites, ABatchNormFoldsIntoTheWeights) {
  const Tensor y = conv(image(3), weights({8, 3, 3, 3}), weights({8}), square(3, 1, 1), 1);
  const Tensor channel = weights({8, 1, 1});
  expect_right(relu(multiply_add(y - channel, rsqrt(channel + 1), channel)));
  const Plan plan = make_plan(graph);
  EXPECT_EQ(plan.constants.size(), 2U) << to_text(plan);
  EXPECT_THAT(to_text(plan), testing::Not(testing::HasSubstr("multiply")));
}

TEST_F(WeightRewrites, ColumnsOfSubnormalWeightsAreStoredNormalAndStillCount) {
  Array values(DType::f32, {32, 16});
  for (int64_t i = 0; i < values.size(); ++i)
    values.set(i, Scalar::real(static_cast<double>(i % 7 - 3) * 1e-42));
  // So large an input would overflow under too great a lift.
  const Tensor x = graph.input("x", {DType::f32, {graph.dim("n"), 32}}) * 1e37;
  graph.output("y", matmul(x, prim::constant(graph, values)) * 1e5);
  const Graph primitives = decompose(graph, standard_rules());
  expect_matches_interpreter(primitives, {{{"n", 1}}, {{"n", 9}}}, 1e-5);
  for (const auto& constant : make_plan(primitives).constants) {
    for (int64_t i = 0; i < constant.size(); ++i)
      EXPECT_NE(std::fpclassify(static_cast<float>(constant.at(i).as_real())), FP_SUBNORMAL);
  }
}

TEST_F(WeightRewrites, AScaleDoesNotMakeASubnormalWeightVanish) {
  const Tensor w = prim::constant(graph, array_of(DType::f32, {2, 2}, {1e-45, 1, 1, 1}));
  graph.output("y", matmul(graph.input("x", {DType::f32, {graph.dim("n"), 2}}), w) * 0.125);
  const Plan plan = make_plan(decompose(graph, standard_rules()));
  EXPECT_TRUE(std::ranges::any_of(plan.constants,
                                  [](const Array& stored) { return stored.at(0).as_real() == 0x1p-149; }));
}

TEST_F(WeightRewrites, ADeepConvolutionIsSummedInParts) {
  for (const auto& [channels, size] : {std::pair(256, 3), {2304, 1}}) {
    graph = Graph();
    const Tensor x = graph.input("x", {DType::f32, {1, channels, 11, 11}});
    graph.output(
        "y", relu(conv(x, weights({80, channels, size, size}), weights({80}), square(size, 2, size / 2), 1)));
    expect_matches_interpreter(graph, {{}}, 1e-5);
    EXPECT_EQ(dots_in(make_plan(graph)), 3);
  }
}

TEST_F(WeightRewrites, DeepWeightsThatAreSharedStayWholeAndAreStoredOnce) {
  const Tensor w = weights({2500, 128});
  for (const int rows : {1, 64})
    graph.output(fmt::format("y{}", rows),
                 matmul(graph.input(fmt::format("x{}", rows), {DType::f32, {rows, 2500}}), w));
  EXPECT_EQ(make_plan(decompose(graph, standard_rules())).constants.size(), 1U);
}

TEST_F(WeightRewrites, OnlyADeepMatmulOfManyRowsAndFewerColumnsIsSummedInParts) {
  const auto dots_for = [&](int64_t rows, int64_t depth, int64_t columns) {
    graph = Graph();
    graph.output("y", matmul(graph.input("x", {DType::f32, {rows, depth}}), weights({depth, columns})));
    return dots_in(make_plan(decompose(graph, standard_rules())));
  };
  EXPECT_EQ(dots_for(1, 2100, 80), 1);
  EXPECT_EQ(dots_for(25, 1536, 80), 1);
  EXPECT_EQ(dots_for(25, 2048, 2100), 1);
  EXPECT_EQ(dots_for(25, 2100, 80), 3);
  expect_matches_interpreter(decompose(graph, standard_rules()), {{}}, 1e-5);
}

TEST_F(WeightRewrites, ALargeChainOfConstantsFoldsToOne) {
  graph.output("y", matmul(image(1), cast(cast(weights({300, 300}) * 400, DType::i8), DType::f32) / 3));
  const Plan plan = make_plan(decompose(graph, standard_rules()));
  EXPECT_EQ(plan.launches.size(), 1U) << to_text(plan);
}

}  // namespace
}  // namespace primfuse
