// The causes of speed on a GPU, from the counters of the driver's double and from the PTX.

#include <gmock/gmock.h>

#include <regex>

#include "decomp/ops.h"
#include "ir/prim.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/interpret.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"
#include "tests/targets/fake_cuda.h"

namespace primfuse {
namespace {

using fake_cuda::Call;
using testing::HasSubstr;

constexpr uint64_t sector_bytes = 32;
constexpr uint64_t products_in_mma = uint64_t{16} * 8 * 16;

/// Runs the model on random inputs.
std::vector<Call> launches_of(const Graph& graph, const Quantization& quantize = {}) {
  const Compiled model(graph, {.name = "model", .target = Target::cuda, .quantize = quantize});
  fake_cuda::state().calls.clear();
  model.run(random_inputs(graph, {}));
  std::vector<Call> calls = fake_cuda::state().calls;
  std::erase_if(calls, [](const Call& call) { return call.function != "cuLaunchKernel"; });
  return calls;
}

std::vector<Call> launches_of(std::string_view inputs, std::string_view body) {
  return launches_of(primitives_of(inputs, body));
}

Call only_launch(std::string_view inputs, std::string_view body) {
  const std::vector<Call> launches = launches_of(inputs, body);
  EXPECT_EQ(launches.size(), 1U);
  return launches.at(0);
}

int64_t count_of(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
}

void expect_only_wide_accesses(const Call& launch) {
  EXPECT_EQ(count_of(launch.code, R"(ld\.global\S*\.v(4\..32|2\..64))"),
            count_of(launch.code, R"(ld\.global)"));
  EXPECT_EQ(count_of(launch.code, R"(st\.global\S*\.v(4\..32|2\..64))"),
            count_of(launch.code, R"(st\.global)"));
}

TEST(GpuSpeed, MapsAndRowsMoveEachSectorOnceAndSixteenBytesAtATime) {
  for (const auto& [dtype, bytes] : {std::pair{"f32", 4U}, {"f16", 2U}, {"bf16", 2U}}) {
    for (const char* body : {"y = silu(x)", "y = softmax(x)", "y = layer_norm(x)"}) {
      SCOPED_TRACE(fmt::format("{} of {}", body, dtype));
      const Call launch = only_launch(fmt::format("x: {}[64, 768]", dtype), body);
      EXPECT_EQ(launch.counters.sectors_read * sector_bytes, 64U * 768 * bytes);
      EXPECT_EQ(launch.counters.sectors_written * sector_bytes, 64U * 768 * bytes);
      expect_only_wide_accesses(launch);
    }
  }
}

TEST(GpuSpeed, ShortRowsAndLongColumnsHaveWideAccessesToo) {
  expect_only_wide_accesses(only_launch("x: f16[512, 10]", "y = softmax(x)"));
  expect_only_wide_accesses(only_launch("x: f32[512, 7]", "y = softmax(x)"));
  const Call columns = launches_of("x: f16[8192, 256]", "y = sum(x, axis=[0])").at(0);
  EXPECT_EQ(columns.counters.sectors_read * sector_bytes, 8192U * 256 * 2);
  EXPECT_EQ(count_of(columns.code, R"(ld\.global\S*\.v(4\..32|2\..64))"),
            count_of(columns.code, R"(ld\.global)"));
}

TEST(GpuSpeed, AnOffsetCostsWideAccessesOnlyWhereItIsNotAligned) {
  const std::string inputs = "x: f32[9000], z: f32[4096]";
  expect_only_wide_accesses(only_launch(inputs, "y = slice(x, [0], [12], [4108]) + z"));
  const Call odd = only_launch(inputs, "y = slice(x, [0], [13], [4109]) + z");
  EXPECT_GT(count_of(odd.code, R"(ld\.global\S*\.v(4\..32|2\..64))"), 0);
  EXPECT_GT(count_of(odd.code, R"(st\.global\S*\.v(4\..32|2\..64))"), 0);
}

TEST(GpuSpeed, AStackWritesWholeSectors) {
  const Call launch = only_launch("x: f16[4096]", "y = stack([x, -x], axis=-1)");
  EXPECT_EQ(launch.counters.sectors_written * sector_bytes, 4096U * 2 * 2);
}

TEST(GpuSpeed, AWarpKeepsItsRowToItself) {
  const Call launch = only_launch("x: f32[64, 768]", "y = softmax(x)");
  EXPECT_EQ(count_of(launch.code, "shfl.sync.bfly"), 2 * 5);
  EXPECT_EQ(count_of(launch.code, R"(\.shared\.|\.local)"), 0);
}

TEST(GpuSpeed, HalvesGoToTheTensorCoresAsTheyLie) {
  for (const auto& [transposed, is_constant] : {std::pair{false, false}, {true, false}, {false, true}}) {
    SCOPED_TRACE(fmt::format("transposed: {}, constant: {}", transposed, is_constant));
    const Array b = uniform(DType::f16, {256, 256}, -1, 1);
    Graph graph;
    const Tensor second = is_constant ? prim::constant(graph, b) : graph.input("b", b.type());
    graph.output("y", relu(matmul(graph.input("a", b.type()), second, transposed, transposed)));
    const std::vector<Call> launches = launches_of(decompose(graph, standard_rules()));
    ASSERT_EQ(launches.size(), 1U);
    const Call& launch = launches[0];
    EXPECT_EQ(launch.counters.mma_instructions, uint64_t{256} * 256 * 256 / products_in_mma);
    EXPECT_EQ(launch.counters.sectors_read * sector_bytes, launch.counters.bytes_read);
    EXPECT_EQ(launch.counters.sectors_written * sector_bytes, 256U * 256 * 2);
    EXPECT_EQ(count_of(launch.code, R"(ld\.global)"), 0) << "operands come by cp.async";
  }
}

TEST(GpuSpeed, TheTurnsOfADotHaveNoBankConflicts) {
  for (const char* dtype : {"f16", "f32"}) {
    for (const char* body :
         {"y = matmul(a, b)", "y = matmul(transpose(at, [1, 0]), transpose(bt, [1, 0]))"}) {
      const auto conflicts = [&](int depth) {
        const std::string inputs =
            fmt::format("a: {0}[64, {1}], b: {0}[{1}, 64], at: {0}[{1}, 64], bt: {0}[64, {1}]", dtype, depth);
        return only_launch(inputs, body).counters.bank_conflicts;
      };
      EXPECT_EQ(conflicts(256), conflicts(1024)) << dtype << ": " << body;
    }
  }
}

Graph layer_of(int rows, int depth, int columns) {
  Graph graph;
  graph.output("y", matmul(graph.input("x", {DType::f32, {rows, depth}}),
                           prim::constant(graph, uniform({depth, columns}, -1, 1))));
  return decompose(graph, standard_rules());
}

TEST(GpuSpeed, QuantizingIsTheWayOfF32ToTheTensorCores) {
  for (const WeightFormat format : {WeightFormat::f16, WeightFormat::int8, WeightFormat::int4}) {
    const std::vector<Call> launches = launches_of(layer_of(64, 256, 128), {format});
    ASSERT_EQ(launches.size(), 2U) << "one rounds the input, and none widens the weights";
    EXPECT_EQ(launches[0].counters.bytes_written, 64U * 256 * 2);
    EXPECT_EQ(launches[1].counters.mma_instructions, uint64_t{64} * 256 * 128 / products_in_mma);
  }
}

TEST(GpuSpeed, AMatrixVectorProductReadsEachWordOfWeightsOnce) {
  constexpr uint64_t depth = 2048, columns = 128;
  for (const auto& [format, bits] : {std::pair{WeightFormat::int8, 8U}, {WeightFormat::int4, 4U}}) {
    const std::vector<Call> launches = launches_of(layer_of(1, depth, columns), {format});
    ASSERT_EQ(launches.size(), 3U) << "blocks divide the depth, so the last adds up their sums";
    // Each warp reads the vector too, at one sector for 8 elements. Each word comes with its scale.
    const uint64_t of_vector = depth * columns / 32 / 8, of_words = depth * columns * bits / 8 / sector_bytes;
    EXPECT_LE(launches[1].counters.sectors_read, of_vector + of_words * 3 / 2);
  }
}

TEST(GpuSpeed, BytesGoToTheTensorCoresWithNoBankConflicts) {
  const auto dot_of = [](int depth) {
    Graph graph;
    const Tensor scale = full(graph, {}, 0.1, DType::f32), x = graph.input("x", {DType::i8, {64, depth}});
    const Tensor w = prim::constant(graph, uniform(DType::i8, {depth, 128}, -128, 127));
    graph.output("y", matmul(dequantize_linear(x, scale, {}), dequantize_linear(w, scale, {})));
    return launches_of(decompose(graph, standard_rules())).at(0);
  };
  const Call launch = dot_of(1024);
  EXPECT_EQ(launch.counters.mma_instructions, uint64_t{64} * 1024 * 128 / (2 * products_in_mma));
  EXPECT_EQ(launch.counters.sectors_read * sector_bytes, launch.counters.bytes_read);
  EXPECT_EQ(launch.counters.bank_conflicts, dot_of(256).counters.bank_conflicts);
}

TEST(GpuSpeed, CausalAttentionSkipsTheTilesBeyondTheDiagonal) {
  const auto products = [](const std::string& logits) {
    return only_launch(
               "x: f16[1, 1, 1024, 16]",
               "s = matmul(x, x, false, true)\n later = arange(1024) > arange(1024)[:, none]\n" + logits)
        .counters.mma_instructions;
  };
  const uint64_t all = products("y = softmax(s) @ x");
  EXPECT_LT(products("y = softmax(where(later, -inf, s)) @ x"), all * 6 / 10);
  EXPECT_LT(products("y = softmax(s + cast(where(later, -inf, 0.0), f16)) @ x"), all * 6 / 10);
}

TEST(GpuSpeed, AScatterOfScalarsHasAThreadForEachUpdate) {
  const Call launch = launches_of("x: f32[4096], u: f32[4096]",
                                  "y = prim.scatter(x, arange(4096) * 77 % 4096, u, 0, \"add\")")
                          .back();
  EXPECT_EQ(launch.blocks * launch.threads, 4096U);
}

TEST(GpuSpeed, F32KeepsAllItsBits) {
  const Call launch = only_launch("a: f32[64, 64], b: f32[64, 64]", "y = matmul(a, b)");
  EXPECT_EQ(launch.counters.mma_instructions, 0U);
  EXPECT_THAT(launch.code, HasSubstr("fma.rn.f32"));
}

TEST(GpuSpeed, AttentionIsOneLaunchThatStoresNoScores) {
  for (const auto& [dtype, bytes] : {std::pair{"f32", 4U}, {"f16", 2U}}) {
    const Call launch = only_launch(fmt::format("x: {0}[2, 64, 3, 32], mask: {0}[2, 1, 1, 64]", dtype), R"(
      h = transpose(x, [0, 2, 1, 3])
      y = transpose(matmul(softmax(matmul(h, h, transpose_y=true) / 8 + mask), h), [0, 2, 1, 3]))");
    EXPECT_EQ(launch.counters.bytes_written, 2U * 64 * 3 * 32 * bytes);
    EXPECT_EQ(launch.counters.mma_instructions > 0, bytes == 2);
  }
}

}  // namespace
}  // namespace primfuse
