#include "passes/rewrites/simplify.h"

#include <gmock/gmock.h>

#include "tests/passes/plan_of.h"

namespace primfuse {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

/// The names of the nodes that are left, other than the inputs.
std::vector<std::string> simplified(std::string_view inputs, std::string_view body) {
  const Graph graph = simplify(primitives_of(inputs, body));
  std::vector<std::string> names;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is<Input>()) names.emplace_back(name_of(graph[id].op));
  }
  return names;
}

TEST(Simplify, SharesCommonSubexpressions) {
  EXPECT_THAT(simplified("x: f32[n]", "y = exp(x + 1) * exp(x + 1)"),
              ElementsAre("full", "add", "exp", "multiply"));
}

TEST(Simplify, KeepsTheZerosApart) {
  EXPECT_THAT(simplified("x: f32[n]", "y = x * 0.0 + x * -0.0"),
              UnorderedElementsAre("full", "full", "multiply", "multiply", "add"));
}

TEST(Simplify, FoldsConstants) {
  const Graph graph = simplify(primitives_of("x: f32[3]", "y = x + cast(arange(0, 3), f32) / 4"));
  const Node& folded = graph[graph[graph.outputs()[0].node].operands[1]];
  ASSERT_TRUE(folded.is<Constant>());
  EXPECT_EQ(folded.as<Constant>()->value,
            Array::of(DType::f32, {3}, {{Scalar::real(0), Scalar::real(0.25), Scalar::real(0.5)}}));
}

TEST(Simplify, DoesNotFoldABroadcastIntoLargeWeights) {
  const Graph graph = simplify(
      primitives_of("x: f32[900, 900]", "v = cast(arange(0, 900), f32)\n y = x + reshape(v, [900, 1]) * v"));
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const auto* constant = graph[id].as<Constant>()) {
      EXPECT_LE(constant->value.size(), 900);
    }
  }
}

TEST(Simplify, CancelsViews) {
  EXPECT_THAT(simplified("x: f32[n, 6]", "y = transpose(transpose(x, [1, 0]), [1, 0])"), IsEmpty());
  EXPECT_THAT(simplified("x: f32[n, 6]", "y = reshape(reshape(x, [n, 2, 3]), shape(x))"), IsEmpty());
  EXPECT_THAT(simplified("x: f32[n, 1, 6]", "y = transpose(x, [1, 0, 2])"), ElementsAre("reshape"));
  EXPECT_THAT(simplified("a: f32[4], b: f32[5]", "y = slice(concat([a, b]), [0], [4], [9])"), IsEmpty());
}

TEST(Simplify, DropsOnlyCastsThatLoseNothing) {
  EXPECT_THAT(simplified("x: f16[n]", "y = cast(cast(x, f32), f16)"), IsEmpty());
  EXPECT_THAT(simplified("x: f32[n]", "y = cast(cast(x, f16), f32)"), ElementsAre("cast", "cast"));
}

TEST(Simplify, UsesNoIdentityOfTheRealNumbersAlone) {
  EXPECT_THAT(simplified("x: f32[n]", "y = log(exp(x))"), ElementsAre("exp", "log"));
  EXPECT_THAT(simplified("x: f32[n]", "y = x + 0"), ElementsAre("full", "add"));
  EXPECT_THAT(simplified("x: f32[n]", "y = x / 3"), ElementsAre("full", "divide"));
  EXPECT_THAT(simplified("x: f32[n]", "y = x / 4"), ElementsAre("full", "multiply"));
}

}  // namespace
}  // namespace primfuse
