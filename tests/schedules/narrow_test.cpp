// Quantized and half layers, compiled and run beside the interpreter, which dequantizes them in full.

#include <gmock/gmock.h>

#include <cmath>

#include "decomp/ops.h"
#include "ir/prim.h"
#include "passes/fusion/dot_axes.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/schedules/random_narrow.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

class RandomNarrow : public testing::TestWithParam<unsigned> {};

TEST_P(RandomNarrow, MatchesTheInterpreter) {
  const auto [graph, sizes, has_constant_weights] = random_narrow_case(GetParam());
  const PlanOptions options{.fuse = GetParam() % 16 != 15, .replaceable_weights = GetParam() % 5 == 4};
  // With small tasks and blocks, even these small layers have several of each.
  const Knobs knobs = GetParam() % 3 == 0 ? Knobs{.task_work = 256, .block_kib = 16} : Knobs{};
  expect_matches_interpreter(graph, sizes, 2e-5, options, knobs);
  if (HasFailure()) FAIL() << to_text(make_plan(graph, options));
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomNarrow, testing::Range(0U, seed_count(28)));

class Narrow : public testing::Test {
 protected:
  Tensor constant(DType dtype, const Ints& shape, double low, double high) {
    return prim::constant(graph, uniform(dtype, shape, low, high, Seed(graph.size())));
  }
  Tensor scales(const Ints& shape) { return constant(DType::f32, shape, 0.001, 0.002); }

  int64_t stored_bytes() const {
    int64_t bytes = 0;
    for (const Array& array : make_plan(graph).constants) bytes += std::ssize(array.bytes());
    return bytes;
  }

  Graph graph;
};

// So many rows make several blocks of copies, which the scratch must hold.
TEST_F(Narrow, ManyDeepRowsStayWithinTheScratch) {
  const Tensor x = graph.input("codes", {DType::u8, {graph.dim("n"), 1030}});
  graph.output("y", matmul(cast(x, DType::i32), cast(constant(DType::i8, {1030, 3}, -128, 127), DType::i32)));
  expect_matches_interpreter(graph, grid({3, 131, 530}), 0);
  expect_matches_interpreter(graph, grid({131}), 0, {}, {.block_kib = 16});
}

/// The dtype of the codes, their bits, and the length of a block.
class TiedTable : public Narrow, public testing::WithParamInterface<std::tuple<DType, int, int>> {};

TEST_P(TiedTable, IsStoredOnceAndGivesItsRows) {
  const auto [dtype, bits, block] = GetParam();
  const double low = dtype == DType::i8 ? -std::ldexp(1, bits - 1) : 0;
  const Tensor codes = constant(dtype, {1021, 128}, low, low + std::ldexp(1, bits) - 1);
  const Tensor table = dequantize_linear(codes, scales({1021, 128 / block}), {}, 1, block);
  const Tensor rows =
      gather(table, cast(graph.input("codes", {DType::i8, {graph.dim("n")}}), DType::i32) * 7);
  graph.output("rows", rows);
  const bool rounds = dtype == (bits == 8 ? DType::i8 : DType::u8);
  graph.output("y", matmul(rounds ? round_to_int8(rows, 32) : rows, table, false, true));
  EXPECT_LT(stored_bytes(), 1024 * 128 * bits / 8 + 1024 * 36);
  expect_matches_interpreter(graph, grid({9}), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(, TiedTable,
                         testing::Values(std::tuple{DType::i8, 8, 128}, std::tuple{DType::u8, 4, 32},
                                         std::tuple{DType::i8, 4, 32}, std::tuple{DType::u8, 2, 64}));

TEST_F(Narrow, PiecesWithScalesOfTheirOwnAreJoinedAsCodes) {
  Tensors gates;
  for (const int rows : {32, 32, 64})
    gates.push_back(dequantize_linear(constant(DType::i8, {rows, 128}, -128, 127), scales({}),
                                      constant(DType::i8, {}, -9, 9)));
  const Tensor x = graph.input("codes", {DType::u8, {graph.dim("n"), 128}});
  graph.output("y", matmul(dequantize_linear(x, scales({})), concat(gates), false, true));
  EXPECT_LT(stored_bytes(), 128 * 140);
  EXPECT_TRUE(sums_narrow_integers(make_plan(graph).kernels.back()));
  expect_matches_interpreter(graph, grid({1, 7}), 1e-5);
}

TEST_F(Narrow, APadOfWeightsKeepsItsValue) {
  const Tensor w = dequantize_linear(constant(DType::u8, {70, 70}, 0, 255), scales({70}),
                                     constant(DType::u8, {70}, 0, 255));
  graph.output("y",
               matmul(graph.input("x", {DType::f32, {graph.dim("n"), 73}}), pad(w, {{1, 3}, {2, 0}}, 0.25)));
  EXPECT_EQ(make_plan(graph).launches.size(), 1U);
  expect_matches_interpreter(graph, grid({1, 7}), 1e-5);
}

TEST_F(Narrow, BlocksOfOneWordAreFetchedAheadOfAPartlyEmptyPanel) {
  const Tensor w = dequantize_linear(constant(DType::u8, {257, 128}, 0, 3), scales({257, 8}), {}, 1, 16);
  graph.output("y", matmul(graph.input("x", {DType::f32, {graph.dim("n"), 128}}), w, false, true));
  expect_matches_interpreter(graph, grid({1, 13}), 1e-5);
}

class Quantizing : public Narrow, public testing::WithParamInterface<DType> {};

TEST_P(Quantizing, GivesTheBitsOfDividingRoundingAndCasting) {
  const Tensor x = graph.input("x", {DType::f32, {graph.dim("n")}});
  std::vector<double> values = {std::nan(""), HUGE_VAL, -HUGE_VAL, 3e38, -3e38, 1e-45, -0.0};
  for (const auto& [scale, zero] :
       {std::pair(0.0173, 0), {1.0 / 3, 127}, {1.0, -3}, {7e-18, 1}, {3e-30, 2}}) {
    graph.output(fmt::format("y{}", graph.outputs().size()), cast(round(x / scale) + zero, GetParam()));
    for (int code = -66000; code < 66000; code += std::abs(code) < 400 ? 1 : 37) {
      const auto tie = static_cast<float>((code + 0.5) * static_cast<float>(scale));
      values.insert(values.end(), {std::nextafter(tie, -HUGE_VALF), tie, std::nextafter(tie, HUGE_VALF)});
    }
  }
  // Two integer casts wrap, so they may not become one that saturates.
  graph.output("wrapped", cast(cast(round(x), GetParam()), GetParam() == DType::u8 ? DType::i8 : DType::u8));
  const Array input = array_of(DType::f32, {std::ssize(values)}, values);
  const std::vector<Array> expected = interpret(graph, {input}, {{"n", input.size()}});
  const std::vector<Array> got = Compiled(graph).run({input});
  for (size_t i = 0; i < got.size(); ++i) EXPECT_THAT(got[i], IsClose(expected[i], {})) << i;
}

INSTANTIATE_TEST_SUITE_P(, Quantizing, testing::Values(DType::u8, DType::i8, DType::i16, DType::u16));

const Windows padded_3x3{{3, 3}, {1, 1}, {1, 1}, {{1, 0}, {1, 2}}};

TEST_F(Narrow, WinogradOfBytesTakesAnySizeAndStoresOnlyTheCodes) {
  const Tensor codes =
      graph.input("codes", {DType::i8, {graph.dim("n"), 34, graph.dim("d"), graph.dim("k")}});
  const Tensor x = dequantize_linear(codes, scales({}), constant(DType::i8, {}, -9, 9));
  const Tensor w = dequantize_linear(constant(DType::i8, {96, 34, 3, 3}, -128, 127), scales({96}), {}, 0);
  graph.output("y", relu(conv(x, w, scales({96}), padded_3x3, 1)));
  EXPECT_THAT(to_text(make_plan(graph, {.target = Target::x86_64})), testing::HasSubstr("dot(b0: i16"));
  EXPECT_LT(stored_bytes(), 96 * 36 * 10);
  expect_matches_interpreter(graph, {grid({1}, {2}, {1})[0], grid({2}, {5}, {8})[0], grid({0}, {3}, {3})[0]},
                             1e-5);
}

TEST_F(Narrow, WinogradsOfTwoTileSizesShareOneImage) {
  const Tensor x = cast(graph.input("codes", {DType::u8, {1, 32, graph.dim("d"), 26}}), DType::i32);
  for (const int outputs : {544, 32}) {
    const Tensor w = cast(constant(DType::i8, {outputs, 32, 3, 3}, -128, 127), DType::i32);
    graph.output(fmt::format("y{}", outputs), conv(x, w, {}, padded_3x3, 1));
  }
  expect_matches_interpreter(graph, grid({0}, {1}), 0);
}

TEST_F(Narrow, WideFiltersOfBytesAndHalvesAreRightWithoutFusion) {
  const Tensor x = graph.input("codes", {DType::u8, {1, 32, graph.dim("d"), 12}});
  const Tensor bytes = cast(constant(DType::i8, {32, 32, 3, 3}, -128, 127), DType::i32);
  const Tensor halves = cast(constant(DType::f16, {32, 32, 3, 3}, -1e-3, 1e-3), DType::f32);
  graph.output("y", conv(cast(x, DType::i32), bytes, {}, padded_3x3, 1));
  graph.output("z", conv(cast(x, DType::f32), halves, {}, padded_3x3, 1));
  expect_matches_interpreter(graph, grid({0}, {2}), 1e-5, {.fuse = false});
}

// The rows of one tile lie in several matrices of the result, and its columns are strided.
TEST_F(Narrow, JoinedRowsReachTheirPlacesInATransposedResult) {
  for (const auto& [rows, columns] : {std::pair(2, 8), {3, 8}, {2, 16}, {3, 16}}) {
    const std::string name = fmt::format("{}_{}", rows, columns);
    const Tensor x = graph.input("codes" + name, {DType::u8, {graph.dim("n"), rows, 32}});
    const Tensor w = cast(constant(DType::i8, {32, columns}, -128, 127), DType::i32);
    graph.output("y" + name, transpose(matmul(cast(x, DType::i32), w), {0, 2, 1}));
  }
  expect_matches_interpreter(graph, grid({3, 4, 7}), 0);
}

class HalfWinograd : public Narrow, public testing::WithParamInterface<DType> {};

TEST_P(HalfWinograd, StoresOnlyTheHalvesAndKeepsInfinities) {
  const Tensor x = graph.input("x", {DType::f32, {1, 33, graph.dim("d"), graph.dim("k")}});
  const Tensor w = cast(constant(GetParam(), {79, 33, 3, 3}, -0.1, 0.1), DType::f32);
  graph.output("y", relu(conv(x, w, scales({79}), padded_3x3, 1)));
  EXPECT_THAT(to_text(make_plan(graph)), testing::HasSubstr("if "));
  EXPECT_LT(stored_bytes(), 2 * 80 * 33 * 10);

  const Compiled compiled(graph);
  Array input = uniform({1, 33, 6, 7}, -1, 1);
  for (const double rare : {0.0, HUGE_VAL, std::nan("")}) {
    input.set(17, Scalar::real(rare));
    const Array expected = interpret(graph, {input}, {{"d", 6}, {"k", 7}})[0];
    expect_close(expected, compiled(input).bytes().data(), 1e-5);
  }
}

INSTANTIATE_TEST_SUITE_P(, HalfWinograd, testing::Values(DType::f16, DType::bf16));

/// The launches that read only constants and store a large tensor, as one that widens a weight does.
std::vector<int> launches_on_constants(const Plan& plan) {
  std::vector<int> found;
  for (const Launch& launch : plan.launches) {
    const std::span read = std::span(launch.buffers).first(plan.kernels[launch.kernel].stores[0].buffer);
    const auto is_constant = [&](int buffer) { return plan.buffers[buffer].home == Buffer::Home::constant; };
    const auto stored = plan.buffers[launch.buffers.back()].elements.constant();
    if (!read.empty() && std::ranges::all_of(read, is_constant) && stored > 4096)
      found.push_back(launch.kernel);
  }
  return found;
}

class RandomNarrowPlan : public testing::TestWithParam<unsigned> {};

TEST_P(RandomNarrowPlan, WidensNoWeightInMemory) {
  const auto [graph, sizes, has_constant_weights] = random_narrow_case(GetParam());
  for (const Target target : {Target::x86_64, Target::aarch64}) {
    const Plan plan = make_plan(graph, {.target = target, .replaceable_weights = GetParam() % 5 == 4});
    ASSERT_TRUE(!has_constant_weights || launches_on_constants(plan).empty()) << to_text(plan);
  }
  EXPECT_NO_THROW(make_plan(graph, {.target = Target::cuda}));
  EXPECT_NO_THROW(make_plan(graph, {.fuse = false}));
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomNarrowPlan, testing::Range(0U, seed_count(28)));

}  // namespace
}  // namespace primfuse
