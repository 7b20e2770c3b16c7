// What makes a quantized model small and fast: the bytes of its weights and activations, and its kernels.

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "decomp/ops.h"
#include "ir/prim.h"
#include "ir/regions.h"
#include "passes/fusion/dot_axes.h"
#include "passes/plan/plan.h"

namespace primfuse {
namespace {

constexpr int64_t side = 512;

class NarrowPlan : public testing::Test {
 protected:
  /// Each byte is below 2^bits.
  Tensor constant(DType dtype, const Ints& shape, unsigned bits) {
    Array values(dtype, shape);
    for (std::byte& byte : values.bytes()) byte = static_cast<std::byte>(random() % (1U << bits));
    return prim::constant(graph, values);
  }
  Tensor scales(const Ints& shape) { return constant(DType::f32, shape, 6); }
  Tensor rows(int64_t depth = side) { return graph.input("x", {DType::f32, {graph.dim("n"), depth}}); }
  Tensor int8(const Ints& shape) {
    return dequantize_linear(constant(DType::i8, shape, 8), scales({shape[0]}), {}, 0);
  }
  Tensor blocks(int64_t depth, unsigned bits) {
    return dequantize_linear(constant(DType::u8, {side, depth}, bits), scales({side, (depth + 31) / 32}),
                             full(graph, {}, 2, DType::u8), 1, 32);
  }
  Tensor quantized(Tensor x) {
    return quantize_linear(x, full(graph, {}, 0.1, DType::f32), full(graph, {}, 3, DType::u8));
  }
  Tensor dequantized(Tensor q) {
    return dequantize_linear(q, full(graph, {}, 0.1, DType::f32), full(graph, {}, 3, DType::u8));
  }

  Plan plan_for(Tensor y, const PlanOptions& options = {}) {
    graph.output("y", y);
    return make_plan(graph, options);
  }

  /// With a twentieth to spare for scales and sums, and with no tensor in the workspace that has the size of
  /// a weight.
  static void expect_bits(const Plan& plan, double bits, int64_t weights = side * side) {
    int64_t bytes = 0;
    for (const Array& constant : plan.constants) bytes += std::ssize(constant.bytes());
    EXPECT_LE(8.0 * static_cast<double>(bytes) / static_cast<double>(weights), bits * 1.05) << to_text(plan);
    for (const auto& [slot, most, is_late] : plan.slots)
      EXPECT_LT(evaluate(slot, {{"n", 1}}), weights / 4) << to_text(plan);
  }

  static std::vector<Kernel> dots_of(const Plan& plan) {
    std::vector<Kernel> dots = plan.kernels;
    std::erase_if(dots, [](const Kernel& kernel) { return kernel.kind() != KernelKind::dot; });
    return dots;
  }

  Graph graph;
  std::mt19937 random{1};
};

TEST_F(NarrowPlan, HalvesStayHalvesOnEitherSide) {
  const Tensor w = widened(constant(DType::f16, {side, side}, 6));
  const Plan plan =
      plan_for(matmul(widened(constant(DType::bf16, {side, side}, 6)), matmul(rows(), w), false, true));
  expect_bits(plan, 16, 2 * side * side);
  for (const Kernel& dot : dots_of(plan)) EXPECT_TRUE(second_operand(dot).panels);
}

TEST_F(NarrowPlan, Float8TakesAByte) {
  Tensor y = rows();
  for (const char* format : {"e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"})
    y = matmul(y, decode_small_reals(constant(DType::u8, {side, side}, 8), format) * scales({}));
  expect_bits(plan_for(y), 8, 4 * side * side);
}

TEST_F(NarrowPlan, SmallCodesArePacked) {
  expect_bits(plan_for(matmul(matmul(rows(), blocks(side, 4)), blocks(side, 2), false, true)), 3 + 1,
              2 * side * side);
}

TEST_F(NarrowPlan, ReplaceableWeightsArePackedToo) {
  const Tensor y = matmul(round_to_int8(rows(), 32), blocks(side, 4), false, true);
  expect_bits(plan_for(y, {.replaceable_weights = true}), 4 + 1);
}

TEST_F(NarrowPlan, OtherValuesOfReplaceableWeightsGiveTheSamePlan) {
  for (const unsigned bits : {8U, 4U}) {
    std::set<std::string> plans;
    for (const bool is_plain : {false, true}) {
      graph = Graph();
      // Zero points of 0, scales of 0 and codes of 7 bits would each allow other kernels.
      const Tensor scale = constant(DType::f32, {side}, is_plain ? 0 : 6);
      const Tensor codes =
          constant(bits == 8 ? DType::i8 : DType::u8, {side, side}, is_plain && bits == 8 ? 6 : bits);
      const Tensor w = dequantize_linear(codes, scale, constant(codes.dtype(), {side}, is_plain ? 0 : bits));
      const Tensor step = constant(DType::f32, {}, is_plain ? 0 : 6);
      const Tensor zero = constant(DType::u8, {}, is_plain ? 0 : 8);
      const Tensor x = dequantize_linear(quantize_linear(rows(), step, zero), step, zero);
      plans.insert(to_text(plan_for(matmul(x, w), {.replaceable_weights = true})));
    }
    EXPECT_THAT(plans, testing::SizeIs(1));
  }
}

TEST_F(NarrowPlan, TheScalesOfBlocksStayInTheDotsKernel) {
  const Plan plan = plan_for(relu(matmul(round_to_int8(rows(), 32), blocks(side, 4), false, true)));
  expect_bits(plan, 4 + 1);
  const Kernel& dot = plan.kernels[plan.launches.back().kernel];
  ASSERT_EQ(dot.kind(), KernelKind::dot);
  EXPECT_TRUE(sums_narrow_integers(dot));
  EXPECT_EQ(dot.extent_of(dot.block_axes()), side / 32);
  EXPECT_LE(plan.launches.size(), 3U);
}

TEST_F(NarrowPlan, AShortLastBlockIsFilledAtCompileTime) {
  const Plan plan =
      plan_for(matmul(dequantized(quantized(rows(side - 5))), blocks(side - 5, 4), false, true));
  expect_bits(plan, 4 + 2);
  EXPECT_TRUE(sums_narrow_integers(dots_of(plan).at(0)));
}

TEST_F(NarrowPlan, AGatherWidensOnlyItsRows) {
  expect_bits(plan_for(gather(blocks(side - 5, 4), graph.input("ids", {DType::i64, {graph.dim("n")}}))),
              4 + 1);
}

TEST_F(NarrowPlan, AConcatOfHalvesIsFolded) {
  const Tensors gates = split_with_num(widened(constant(DType::f16, {side, side}, 6)), 4);
  const Plan plan = plan_for(matmul(rows(), concat({gates[0], gates[3], gates[1], gates[2]}), false, true));
  expect_bits(plan, 16);
  EXPECT_EQ(plan.launches.size(), 1U);
}

TEST_F(NarrowPlan, TheFiltersOfATransposedConvolutionArePaddedAtCompileTime) {
  const Windows windows{{3, 3}, {2, 2}, {1, 1}, {{0, 0}, {0, 0}}};
  const Tensor x = graph.input("x", {DType::f32, {1, 256, 2, 2}});
  const Tensor y = conv_transpose(x, widened(constant(DType::f16, {256, 256, 3, 3}, 6)), {}, windows, 1) +
                   conv_transpose(x, int8({256, 256, 3, 3}), {}, windows, 1) +
                   conv_transpose(dequantized(quantized(x)),
                                  dequantize_linear(constant(DType::i8, {256, 256, 3, 3}, 8), scales({256})),
                                  {}, windows, 1);
  expect_bits(plan_for(y), 16 + 8 + 8, int64_t{256} * 256 * 9);
}

TEST_F(NarrowPlan, ALongFormulaOfAWeightIsFolded) {
  Tensor w = widened(constant(DType::f16, {80, 80}, 6));
  for (int i = 0; i < 30; ++i) w = w + flip(w, {i % 2});
  EXPECT_EQ(plan_for(matmul(rows(80), w)).launches.size(), 1U);
}

TEST_F(NarrowPlan, ALoopReadsNarrowWeights) {
  const Tensor w = int8({side, side});
  const Body body = [&](const Iteration& at) {
    const auto [codes, scale, zero] = dynamic_quantize_linear(at.carried[0]);
    return Tensors{matmul(dequantize_linear(codes, scale, zero), w, false, true)};
  };
  const Plan plan = plan_for(loop(graph, {.trips = 3}, {rows()}, {}, body)[0]);
  expect_bits(plan, 8);
  EXPECT_TRUE(sums_narrow_integers(dots_of(plan).at(0)));
}

TEST_F(NarrowPlan, ActivationsAreBytesFromLayerToLayer) {
  const Windows same{{3, 3}, {1, 1}, {1, 1}, {{1, 1}, {1, 1}}};
  const auto layer = [&](Tensor q, int64_t groups) {
    return conv(dequantized(q), int8({16, 16 / groups, 3, 3}), scales({16}), same, groups);
  };
  const Tensor first = quantized(relu(layer(graph.input("x", {DType::u8, {1, 16, 20, 20}}), 1)));
  const Tensor pooled = quantized(max_pool(dequantized(first), same));
  const Tensor depthwise = quantized(layer(pooled, 16));
  const Plan plan = plan_for(quantized(dequantized(quantized(layer(depthwise, 1))) + dequantized(pooled)));
  for (const Kernel& kernel : plan.kernels) {
    for (const Store& store : kernel.stores)
      EXPECT_EQ(kernel.buffers[store.buffer], DType::u8) << to_text(plan);
  }
  for (const Kernel& dot : dots_of(plan)) EXPECT_TRUE(sums_narrow_integers(dot));
}

}  // namespace
}  // namespace primfuse
