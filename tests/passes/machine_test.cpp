// The passes decide from the machine's description: a changed description changes the plan.

#include <gmock/gmock.h>

#include "passes/fusion/dot_axes.h"
#include "tests/passes/plan_of.h"

namespace primfuse {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// A constant whose elements are not all equal.
std::string weights(std::string_view name, const Ints& shape, DType dtype = DType::f32) {
  Ints values(Array(dtype, shape).size());
  values[1] = 1;
  return fmt::format("{} = prim.constant([{}], shape=[{}], dtype={})\n", name, joined(values), joined(shape),
                     dtype);
}

Graph attention(std::string_view length = "n") {
  return primitives_of(fmt::format("q: f32[4, {0}, 32], k: f32[4, 32, {0}], v: f32[4, {0}, 32]", length),
                       "y = matmul(softmax(matmul(q, k)), v)");
}

TEST(Machine, ASmallerCacheShortensTheStripsAndThenEndsTheChain) {
  // The weights take 32 KiB, and a row of the link 256 bytes.
  const Graph graph =
      primitives_of("x: f32[4096, 64]", weights("w", {64, 64}) + "y = matmul(relu(matmul(x, w)), w)");
  PlanOptions options;
  EXPECT_EQ(make_plan(graph, options).chains.at(0).strips.longest, 1024);
  options.machine.cache_bytes = 64U << 10U;
  EXPECT_EQ(make_plan(graph, options).chains.at(0).strips.longest, 128);
  options.machine.cache_bytes = 32U << 10U;
  EXPECT_THAT(make_plan(graph, options).chains, IsEmpty());
}

TEST(Machine, AStripOfAttentionHasWholeRegisterTiles) {
  PlanOptions options;
  options.machine.tile_rows = 8;
  EXPECT_EQ(make_plan(attention("4096"), options).chains.at(0).strips.longest, 16 * 8);
}

TEST(Machine, AttentionIsAChainOrOneKernelOrThree) {
  PlanOptions options;
  EXPECT_EQ(make_plan(attention(), options).chains.size(), 1U);
  options.machine.longest_fused_head = 32;
  EXPECT_EQ(make_plan(attention(), options).launches.size(), 1U);
  options.machine.longest_fused_head = 31;
  options.machine.chains_pay = false;
  const Plan plan = make_plan(attention(), options);
  EXPECT_EQ(plan.launches.size(), 3U);
  EXPECT_THAT(plan.chains, IsEmpty());
}

TEST(Machine, WinogradIsOnlyUsedWhereItPays) {
  const Graph graph = primitives_of("x: f32[1, 12, 12, 32]", weights("w", {3, 3, 32, 32}) + R"(
    columns = prim.window(x, axis=2, count=10, size=3, stride=1, dilation=1)
    patches = prim.window(columns, axis=1, count=10, size=3, stride=1, dilation=1)
    y = prim.dot(transpose(patches, [0, 1, 3, 2, 4, 5]), w, batch_rank=0, contracted_rank=3))");
  PlanOptions options;
  EXPECT_THAT(to_text(make_plan(graph, options)), HasSubstr("} else {"));
  options.machine.winograd_pays = false;
  EXPECT_THAT(to_text(make_plan(graph, options)), Not(HasSubstr("} else {")));
}

TEST(Layouts, PanelsRunAlongTheLoopThatIsContiguousInTheResult) {
  const std::string product = weights("w", {8, 96}) + "z = reshape(matmul(x, w), [n, 3, 32])\n";
  // One matrix of 96 columns is padded to 128. Three of 32 are padded to 64 each.
  EXPECT_EQ(plan_of("x: f32[n, 8]", product + "y = z").constants.at(0).size(), 8 * 128);
  EXPECT_EQ(plan_of("x: f32[n, 8]", product + "y = transpose(z, [1, 0, 2])").constants.at(0).size(),
            3 * 8 * 64);
}

TEST(Layouts, AConstantThatABranchFoldsIsPackedForTheLoopWithinIt) {
  // So large a constant is folded only once the branch is planned, and reaches the loop as an input.
  const Plan plan = plan_of("x: f32[n, 320], on: bool[]", weights("q", {320, 320}, DType::i8) + R"(
    y = if on {
      w = exp(cast(q, f32))
      last = for i in 3 with h = x { yield matmul(h, w) }
      yield last
    } else { yield x })");
  const auto dot = std::ranges::find(plan.kernels, KernelKind::dot, &Kernel::kind);
  ASSERT_NE(dot, plan.kernels.end());
  EXPECT_TRUE(second_operand(*dot).panels) << to_text(plan);
}

TEST(Placeholders, NoNameOfADimIsTakenForOne) {
  for (const std::string_view name : {R"("!strip4")", R"("!flag0")", R"("\x00strip4")"}) {
    const Plan plan = make_plan(attention(name));
    // A strip has a head, a first row and a length. The number of keys is still the caller's dim.
    EXPECT_EQ(plan.launches.at(0).strip_variables.size(), 3U) << name;
    EXPECT_THAT(plan.launches[0].sizes, ::testing::Contains(plan.dims.at(0))) << name;
  }
}

}  // namespace
}  // namespace primfuse
