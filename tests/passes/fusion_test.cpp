#include <gmock/gmock.h>

#include "passes/fusion/dot_axes.h"
#include "tests/passes/plan_of.h"

namespace primfuse {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum KernelKind;

std::vector<KernelKind> kinds(const Plan& plan) {
  std::vector<KernelKind> all;
  for (const Launch& launch : plan.launches) all.push_back(plan.kernels[launch.kernel].kind());
  return all;
}

const std::string weights = "w = reshape(sin(cast(arange(0, 1024), f32)), [32, 32])\n";

TEST(Fusion, SoftmaxAndTheNormsAreOneKernelHoweverTheyAreSpelled) {
  const std::string_view spellings[] = {
      "y = softmax(x)",
      "y = softmax(x, axis=0)",
      "e = exp(x - max(x, axis=[-1], keepdim=true))\n y = e / sum(e, axis=[-1], keepdim=true)",
      "e = exp(x - unsqueeze(max(x, axis=[1]), axis=[1]))\n y = e / unsqueeze(sum(e, axis=[1]), axis=[1])",
      "y = layer_norm(x, g, g)",
      ("c = x - mean(x, axis=[-1], keepdim=true)\n"
       "y = c / sqrt(mean(pow(c, 2), axis=[-1], keepdim=true) + 1e-5) * g + g"),
      "y = rms_norm(x, g)",
      "y = x * rsqrt(mean(x * x, axis=[-1], keepdim=true) + 1e-6) * g",
  };
  for (const std::string_view inputs :
       {"x: f32[n, d], g: f32[d]", "x: f16[n, 768], g: f16[768]", "x: f32[8, 8], g: f32[8]"}) {
    for (const std::string_view body : spellings) {
      const Plan plan = plan_of(inputs, body);
      EXPECT_THAT(kinds(plan), ElementsAre(row)) << inputs << '\n' << body << '\n' << to_text(plan);
      EXPECT_THAT(plan.slots, IsEmpty());
    }
  }
}

TEST(Fusion, LayerNormStoresItsStatisticsInPassing) {
  const Plan plan = plan_of("x: f32[b, n, d]", "y, m, v = layer_norm(x, begin_norm_axis=2)", "y, m, v");
  ASSERT_THAT(kinds(plan), ElementsAre(row));
  EXPECT_EQ(plan.kernels[0].stores.size(), 3U);
}

TEST(Fusion, SplittingHeadsIsFree) {
  const Plan plan = plan_of("x: f32[n, 768]", "y = relu(transpose(reshape(x, [n, 12, 64]), [1, 0, 2]))");
  EXPECT_THAT(kinds(plan), ElementsAre(map));
  EXPECT_THAT(plan.slots, IsEmpty());
}

TEST(Fusion, CostlyMathLeavesADotOfFewColumns) {
  const auto kinds_for = [](int columns, const char* activation) {
    return kinds(plan_of("x: f32[n, 32]",
                         fmt::format("{}y = {}(matmul(x, w[:, :{}]) + 1)", weights, activation, columns)));
  };
  EXPECT_THAT(kinds_for(4, "sigmoid"), ElementsAre(dot, map));
  EXPECT_THAT(kinds_for(4, "relu"), ElementsAre(dot));
  EXPECT_THAT(kinds_for(16, "sigmoid"), ElementsAre(dot));
}

TEST(Fusion, ADotWritesStraightIntoAnUnevenConcat) {
  EXPECT_THAT(kinds(plan_of("x: f32[n, 32]",
                            weights + "y = concat([relu(matmul(x, w)), matmul(x, w[:, :16])], axis=1)")),
              ElementsAre(dot, dot));
}

TEST(Fusion, ContiguousAxesMerge) {
  EXPECT_EQ(plan_of("x: f32[n, 77, d]", "y = relu(x)").kernels[0].rank(), 1);
  EXPECT_EQ(plan_of("x: f32[n, 77, d], b: f32[d]", "y = x + b").kernels[0].rank(), 2);
}

TEST(Fusion, AnEvenConcatFusesAndAnUnevenOneIsAKernelAPiece) {
  EXPECT_THAT(kinds(plan_of("a: f32[n, d]", "y = relu(stack([a, exp(a)], axis=-1))")), ElementsAre(map));
  const Plan uneven = plan_of("a: f32[n], b: f32[d]", "y = concat([exp(a), -b])");
  EXPECT_THAT(kinds(uneven), ElementsAre(map, map));
  EXPECT_THAT(uneven.slots, IsEmpty());
}

TEST(Fusion, BiasAndGeluFollowADotAndANormDoesNot) {
  const Plan plan =
      plan_of("x: f32[n, 32], b: f32[32]", weights + "y = layer_norm(x + gelu(matmul(x, w) + b))");
  ASSERT_THAT(kinds(plan), ElementsAre(dot, row));
  EXPECT_THAT(to_text(plan.kernels[0]), HasSubstr("erf"));
  EXPECT_THAT(plan.launches[1].refusals, ElementsAre(HasSubstr("follow a dot")));
}

TEST(Fusion, AttentionJoinsItsHeadsWithoutACopy) {
  const Plan plan =
      plan_of("p: f32[b, 2, n, n], v: f32[b, 2, n, 16]",
              weights + "y = matmul(reshape(transpose(matmul(p, v), [0, 2, 1, 3]), [b, n, 32]), w)");
  ASSERT_THAT(kinds(plan), ElementsAre(dot, dot));
  EXPECT_EQ(plan.kernels[1].rank(), 3);
}

TEST(Fusion, CostlyMathIsNotRepeatedByABroadcast) {
  const Plan plan = plan_of("x: f32[n, d], b: f32[d]", "y = x * exp(b)");
  ASSERT_THAT(kinds(plan), ElementsAre(map, map));
  EXPECT_THAT(plan.launches[1].refusals, ElementsAre(HasSubstr("would repeat costly math")));
}

TEST(Fusion, AReshapeThatWouldDivideIsRefusedWithItsReason) {
  const Plan plan = plan_of("x: f32[6, 10], b: f32[4]", "y = reshape(transpose(x, [1, 0]), [15, 4]) + b");
  EXPECT_THAT(to_text(plan), HasSubstr("would need a division"));
}

TEST(Fusion, ALongChainIsCutIntoBoundedKernels) {
  std::string body = "v0 = x\n";
  for (int i = 0; i < 3000; ++i) body += fmt::format("v{} = tanh(v{}) + x\n", i + 1, i);
  const Plan plan = plan_of("x: f32[n]", body + "y = v3000");
  for (const Kernel& kernel : plan.kernels) EXPECT_LT(kernel.steps.size(), 256U);
  EXPECT_LE(plan.kernels.size(), 4U);
  EXPECT_EQ(plan.slots.size(), 2U);
}

TEST(Plan, EqualLayersShareOneKernelAndOnePackedConstant) {
  const Plan plan =
      make_plan(primitives_of("x: f32[n, 32]", weights + "y = matmul(matmul(matmul(matmul(x, w), w), w), w)"),
                {.target = Target::cuda});
  EXPECT_EQ(plan.launches.size(), 4U);
  ASSERT_EQ(plan.kernels.size(), 1U);
  EXPECT_EQ(plan.constants.size(), 1U);
  EXPECT_TRUE(plan.kernels[0].steps[dot_axes(plan.kernels[0]).b].as<step::Load>()->panels);
  EXPECT_THAT(plan.slots, testing::AllOf(testing::SizeIs(2),
                                         testing::Each(testing::Field(&Slot::bytes, 128 * plan.dims[0]))));
}

TEST(Plan, IndicesAreCheckedBeforeTheyAreUsed) {
  const Plan plan = plan_of("table: f32[9, 4], ids: i64[n]", "y = gather(table, ids)");
  ASSERT_EQ(plan.launches.size(), 2U);
  EXPECT_THAT(plan.launches[0].failure, HasSubstr("test.pf:2"));
  EXPECT_THAT(plan.launches[0].failure, HasSubstr("out of range"));
}

TEST(Plan, WithoutFusionEachPrimitiveIsAKernel) {
  EXPECT_EQ(make_plan(primitives_of("x: f32[n]", "y = exp(-abs(x))"), {.fuse = false}).launches.size(), 3U);
}

}  // namespace
}  // namespace primfuse
