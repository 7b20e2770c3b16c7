// What must not blow up as models grow: kernels, sizes, constants and the limit on elements.

#include <gmock/gmock.h>

#include "tests/passes/plan_of.h"

namespace primfuse {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

/// `text` for each number below `count`, which is its argument 0. Argument 1 is the next number.
std::string repeated(int count, std::string_view text, std::string_view separator = "\n") {
  std::vector<std::string> parts;
  for (int i = 0; i < count; ++i) parts.push_back(fmt::format(fmt::runtime(text), i, i + 1));
  return joined(parts, separator);
}

int64_t constant_bytes(const Plan& plan) {
  int64_t bytes = 0;
  for (const Array& constant : plan.constants) bytes += std::ssize(constant.bytes());
  return bytes;
}

bool holds_limits(const Plan& plan, const DimValues& dims) {
  return std::ranges::all_of(plan.limits,
                             [&](const Dim& limit) { return evaluate(limit, dims) <= max_extent; });
}

TEST(Offsets, AStackIsOneKernel) {
  const std::string names = repeated(500, "x{}", ", ");
  const Plan plan = plan_of(repeated(500, "x{}: f32[n, 3]", ", "), "y = stack([" + names + "], axis=1)");
  ASSERT_EQ(plan.launches.size(), 500U);
  EXPECT_EQ(plan.kernels.size(), 1U);
  EXPECT_EQ(plan.launches[499].offsets, (Shape{0, 1497}));
}

TEST(Offsets, SoIsAConcatOfOpenLengths) {
  const std::string names = repeated(40, "x{}", ", ");
  const Plan plan = plan_of(repeated(40, "x{0}: f32[n{0}, 3]", ", "), "y = concat([" + names + "])");
  EXPECT_EQ(plan.kernels.size(), 1U);
  EXPECT_EQ(plan.launches.at(2).offsets.back(), 3 * (plan.dims[0] + plan.dims[1]));
}

TEST(Offsets, AnUnrolledRecurrenceHasAsManyKernelsAtAnyLength) {
  const auto kernels = [](int steps) {
    const std::string step = "h = tanh(matmul(h, w) + reshape(slice(x, [1], [{0}], [{1}]), [n, 16]))";
    return plan_of("x: f32[n, 200, 16], h: f32[n, 16], w: f32[16, 16]", repeated(steps, step) + "\n y = h")
        .kernels.size();
  };
  EXPECT_EQ(kernels(160), kernels(32));
}

TEST(Offsets, NoAddressBecomesNegative) {
  const Plan plan = plan_of("x: f32[20]", "y = slice(x, [0], [3], [9]) * slice(x, [0], [7], [1], [-1])");
  EXPECT_EQ(plan.launches.at(0).offsets, (Shape{2, 0}));
  EXPECT_THAT(to_text(plan), HasSubstr("b0[-1 * i0 + 5]"));
}

TEST(Offsets, OnAGpuTheKernelKeepsWhatIsNotAligned) {
  const Graph graph = primitives_of("x: f32[64], z: f32[16]", "y = slice(x, [0], [9], [25]) + z");
  EXPECT_EQ(make_plan(graph, {.target = Target::cuda}).launches.at(0).offsets, (Shape{8, 0, 0}));
}

TEST(Sizes, AResidualBesideASliceNeedsNoBroadcast) {
  const std::string layer =
      "x = slice(x, [0], [2], [9999999999]) + sum(prim.window(x, axis=0, count=t - 2 * {1}, size=3, "
      "stride=1, dilation=1), axis=[1])";
  const Plan plan = plan_of("x: f32[t]", repeated(30, layer) + "\n y = x");
  EXPECT_EQ(plan.outputs[0].type.shape, Shape{plan.dims[0] - 60});
  EXPECT_THAT(to_text(plan), Not(HasSubstr("broadcast")));
}

TEST(Sizes, AShiftedSequenceKeepsItsLength) {
  const std::string layer = "x = x + concat([slice(x, [0], [0], [1]), slice(x, [0], [0], [-1])])";
  const Plan plan = plan_of("x: f32[t]", repeated(24, layer) + "\n y = x");
  EXPECT_EQ(plan.outputs[0].type.shape, plan.dims);
}

TEST(Sizes, LongOnesPrintByNameAndReadBack) {
  const std::string layer =
      "m = min(m, floor_div(3 * m, 4) + k)\n x = prim.slice(x, starts=[0], steps=[1], shape=[m])";
  const Graph graph = primitives_of("x: f32[n], z: f32[k]", "m = n\n" + repeated(40, layer) + "\n y = x + 1");
  const std::string text = print_text(graph);
  EXPECT_LT(text.size(), 1000000U);
  const Program read = parse_text(text, "read.pf");
  EXPECT_EQ(read.graph.outputs()[0].type, graph.outputs()[0].type);
  EXPECT_THAT(to_text(make_plan(graph)), HasSubstr("\nsize_"));
}

TEST(Limits, ATensorThatIsNeverStoredHasNone) {
  const Plan plan = plan_of("a: f32[n, 1, 128], b: f32[1, m, 128]", "d = a - b\n y = sum(d * d, axis=[-1])");
  EXPECT_TRUE(holds_limits(plan, {{"n", 40000}, {"m", 50000}}));
  EXPECT_FALSE(holds_limits(plan, {{"n", 50000}, {"m", 50000}}));
  EXPECT_EQ(plan_of("a: f32[5000, 1, 128], b: f32[1, 5000, 128]", "y = max(a * b, axis=[-1])").kernels.size(),
            1U);
}

TEST(Limits, AttentionHasNoneOnItsScores) {
  const Graph graph = primitives_of("q: f32[32, n, 64], k: f32[32, 64, n], v: f32[32, n, 64]",
                                    "y = matmul(softmax(matmul(q, k)), v)");
  for (const Target target : {Target::x86_64, Target::cuda})
    EXPECT_TRUE(holds_limits(make_plan(graph, {.target = target}), {{"n", 100000}})) << to_text(target);
  EXPECT_FALSE(holds_limits(make_plan(graph, {.fuse = false}), {{"n", 8192}}));
}

TEST(Limits, WhatAKernelCountsKeepsThem) {
  const std::string body = "y = sum(reshape(a, [-1, 1]) * b)";
  EXPECT_FALSE(holds_limits(plan_of("a: f32[n], b: f32[1, m]", body), {{"n", 65536}, {"m", 32768}}));
  EXPECT_THAT([&] { plan_of("a: f32[65536], b: f32[1, 32768]", body); },
              ThrowsMessage<Error>(HasSubstr("a reduction may have 2147483647 terms")));
  EXPECT_THAT(
      [&] { plan_of("a: f32[65536, 1], b: f32[32768], i: i64[2]", "y = gather(a * b, i)"); },
      ThrowsMessage<Error>(HasSubstr("in memory may have 2147483647 elements, and f32[65536, 32768]")));
}

TEST(Folding, CountsAConstantOnceHoweverOftenItIsUsed) {
  for (const char* step : {"c = concat([c, c])", "c = concat([c, c + 1])"}) {
    const Plan plan = plan_of("x: f32[]", "c = prim.constant([1, 2], shape=[2], dtype=f32)\n" +
                                              repeated(22, step) + "\n y = c + x");
    EXPECT_LE(constant_bytes(plan), 1000000) << step;
  }
}

TEST(Folding, NeverEvaluatesTheWholeOfAHugeView) {
  const Plan plan = plan_of("x: f32[3]", R"(
    c = expand(prim.constant([1.5, 2.5], shape=[1, 2], dtype=f32), [1000000000, 2])
    y = x + slice(reshape(c, [-1]), [0], [1], [4]))");
  EXPECT_LE(constant_bytes(plan), 12);
}

}  // namespace
}  // namespace primfuse
