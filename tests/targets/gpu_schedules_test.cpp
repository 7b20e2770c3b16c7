// Each version of each kind of GPU kernel: its results in the driver's double, and its PTX.

#include <random>
#include <regex>

#include "aot/workers/temporary_folder.h"
#include "frontends/files.h"
#include "ir/prim.h"
#include "schedules/machine.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/arrays.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

constexpr const char* ptxas = NVIDIA_TOOLS "/ptxas";

using testing::HasSubstr;

/// Each module in the archive.
std::vector<std::string> ptx_of(const Graph& graph, Scheduler scheduler = Scheduler::automatic) {
  CompileOptions options = test_options();
  options.target = Target::cuda;
  options.scheduler = scheduler;
  const std::string archive = compile(graph, options).files[0].contents;
  std::vector<std::string> modules;
  for (size_t at = 0; (at = archive.find("\n.version ", at + 1)) != std::string::npos;)
    modules.emplace_back(&archive[at]);
  return modules;
}

int64_t count_of(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
}

void expect_to_assemble_without_spills(const std::vector<std::string>& modules) {
  ASSERT_GE(modules.size(), 2U);
  const TemporaryFolder folder;
  for (const std::string& ptx : modules) {
    EXPECT_EQ(count_of(ptx, R"(\.ftz\.f32)"), count_of(ptx, R"((ex2|rcp)\.approx\.ftz\.f32)"));
    write_file(folder / "module.ptx", ptx);
    for (const char* gpu : {"sm_80", "sm_90", "sm_120"}) {
      EXPECT_THAT(run_command({ptxas, "--gpu-name", gpu, "--warn-on-spills", "--warning-as-error", "-o",
                               folder / "module.cubin", folder / "module.ptx"}),
                  Succeeded());
    }
  }
}

struct Case {
  std::string name, inputs, body;
  std::vector<DimValues> sizes;
  std::string outputs = "y";
  double tolerance = 2e-6;
};

std::string hex_codes(int count, int levels) {
  std::minstd_rand random;
  std::string digits;
  while (count-- > 0) digits += fmt::format("{:02x}", random() % levels);
  return digits;
}

/// Weights w of 4 or 8 bits, with a scale for each column or for each of its blocks of 32.
std::string dequantized(int depth, int columns, int levels, bool has_blocks, std::string_view dtype = "f32") {
  const std::string scales =
      has_blocks ? fmt::format("[{}, {}]", depth / 32, columns) : fmt::format("[{}]", columns);
  return fmt::format(R"(
    codes = prim.constant_bytes("{}", shape=[{}, {}], dtype=u8)
    scales = cast(sin(cast(reshape(arange({}), {}), f32)) / {}, {})
    w = dequantize_linear(codes, scales, full([], {}, u8), {})
  )",
                     hex_codes(depth * columns, levels), depth, columns,
                     has_blocks ? depth / 32 * columns : columns, scales, 8 * levels, dtype, levels / 2 - 1,
                     has_blocks ? "axis=0, block_size=32" : "axis=1");
}

const std::string quantized_rows =
    "x = dequantize_linear(codes_of_x, full([], 0.01, f32), full([], 3, u8))\n";

// clang-format off
const Case cases[] = {
    {"DotOfQuantizedOperands", "codes_of_x: u8[n, 144]", dequantized(144, 72, 256, false) + quantized_rows + "y = relu(x @ w)", grid({1, 70}), "y", 1e-5},
    {"DotOfOddQuantizedOperands", "codes_of_x: u8[n, 131]", dequantized(131, 70, 16, false) + quantized_rows + "y = x @ w", grid({1, 19}), "y", 1e-5},
    {"ConvolutionOfBytes", "codes_of_x: u8[n, 32, d, d]", dequantized(288, 128, 256, false) + quantized_rows +
     "y = conv2d(x, reshape(transpose(w, [1, 0]), [128, 32, 3, 3]), paddings=[1, 1])", grid({1, 2}, {4, 7}), "y", 1e-5},
    {"DotOfFourBitWeights", "x: f16[n, 160]", dequantized(160, 72, 16, true, "f16") + "y = x @ w", grid({1, 2, 70}), "y", 3e-3},
    {"DotOfEightBitWeights", "x: f32[n, 2050]", dequantized(2050, 24, 256, false) + "y = x @ w", grid({1, 35}), "y", 2e-5},
    {"Scatters", "x: f32[5, d], i: i64[n], u: f32[n, d]", "y = prim.scatter(x, i, u, 0)\n z = prim.scatter(x, i * 2, u, 0, \"add\")", grid({0, 1, 2, 300}, {1, 35}), "y, z", 0},
    {"CausalAttention", "q: f16[2, n, 32], v: f16[2, k, 32]", "y = softmax(where(arange(k) <= arange(n)[:, none], matmul(q, v, false, true) / 8, -inf)) @ v", grid({1, 270}, {0}, {0, 9, 300}), "y", 3e-3},
    {"Map", "a: f32[n, d], b: f32[d]", "y = silu(a + b)", grid({0, 1, 37}, {1, 7, 64})},
    {"MapOfNarrowTypes", "a: f16[n], b: bf16[n], c: bool[n]", "y = where(c, a, cast(b, f16))\n z = less_than(a, y)", grid({5, 8, 4104}), "y, z", 0},
    {"TransposeAndStack", "a: f32[n, d]", "y = transpose(a, [1, 0])\n z = stack([a, -a], axis=-1)", grid({3, 41}, {9, 68}), "y, z"},
    {"StackOfThreeHalves", "a: bf16[n, d]", "y = stack([a, -a, a * a], axis=-1)", grid({3}, {5, 8}), "y", 1e-2},
    {"ShortRows", "a: f32[n, 10], b: f16[n, 3, 3]", "y = softmax(a)\n z = max(b, axis=[1, 2])", grid({1, 2, 1032}), "y, z"},
    {"LongColumns", "a: f16[n, 264]", "y = mean(cast(a, f32), axis=[0])", grid({8191, 8195}), "y", 1e-5},
    {"Gather", "table: f32[5, 16], ids: i64[n]", "y = gather(table, ids)", grid({0, 1, 70})},
    {"RowsOfAnyLength", "a: f32[n, d]", "y = a - mean(a, axis=[1], keepdim=true)", grid({3}, {0, 5, 128, 131, 1024, 1025, 8192, 8195, 32768, 32771}), "y", 1e-5},
    {"Softmax", "a: f32[n, 768], b: f32[n, 10]", "y = softmax(a)\n z = softmax(b)", grid({0, 1, 37}), "y, z"},
    {"LayerNormWithStatistics", "a: f16[n, 2056], g: f16[2056]", "y, m, v = layer_norm(a, g, g)", grid({3}), "y, m, v", 2e-3},
    {"ManyReductionsOfABlock", "a: f64[2, 2056]", "y = layer_norm(layer_norm(layer_norm(layer_norm(layer_norm(a) + a) - a) + a) - a)", grid({0})},
    {"OuterAxis", "a: f32[n, 37], b: f64[3, 24, 33]", "y = softmax(a, axis=0)\n z = sum(b, axis=[1])", grid({0, 3, 300, 1100}), "y, z"},
    {"Dot", "a: f32[n, k], b: f32[k, d], c: f32[d]", "y = relu(matmul(a, b) / 32 + c)", grid({1, 70}, {7, 65}, {0, 9, 1100}), "y", 1e-5},
    {"DotOfHalves", "a: f16[n, k], b: f16[k, d], c: f16[d]", "y = relu(matmul(a, b) / 32 + c)", grid({1, 70}, {7, 72}, {0, 9, 136}), "y", 2e-3},
    {"LongDotOfHalves", "a: bf16[5, k], b: bf16[k, 8]", "y = matmul(cast(a, f32), cast(b, f32)) / 1024", grid({0}, {0}, {140000}), "y", 1e-5},
    {"DotsOfOtherTypes", "a: f64[20, 36], b: i32[20, 36], c: i8[20, 36]", "y = matmul(a, a, false, true)\n z = matmul(b, b, true)\n w = matmul(c, c, true)", grid({0}), "y, z, w"},
    {"DotOfFewColumns", "a: f16[n, 72], b: f16[72, 3]", "y = matmul(a, b)", grid({1, 70}), "y", 2e-3},
    {"ConvolutionOfHalves", "x: f16[n, 41, 8]", "w = cast(reshape(sin(cast(arange(0, 480), f32)), [3, 8, 20]), f16)\n y = transpose(prim.dot(prim.window(cast(x, f32), 1, 20, 3, 2, 1), cast(w, f32), 0, 2), [0, 2, 1])", grid({1, 3}), "y", 1e-5},
    {"Attention", "q: f32[2, n, 24], key: f32[2, k, 24], v: f32[2, k, 40], mask: f32[k]", "y = matmul(softmax(matmul(q, key, false, true) / 4 + mask), v)", grid({1, 70}, {0}, {0, 5, 300}), "y", 1e-5},
    {"AttentionOfHalves", "q: f16[2, n, 128], key: f16[2, 128, k], v: f16[2, k, 128]", "y = matmul(softmax(matmul(q, key) / 16), v)", grid({1, 70}, {0}, {0, 5, 200}), "y", 3e-3},
    {"Convolution", "x: f32[n, 41, 5]", "w = reshape(sin(cast(arange(0, 300), f32)), [3, 5, 20])\n y = prim.dot(prim.window(x, 1, 20, 3, 2, 1), w, 0, 2)", grid({1, 3}), "y", 1e-5},
    {"Scan", "a: i32[n, d]", "y = prim.scan(a, \"add\", 1)", grid({3}, {1, 40, 1100})},
    {"Sort", "a: f32[n, d]", "y = prim.sort(prim.bitcast(a, u32), d)", grid({3}, {1, 2, 37, 300})},
};
// clang-format on

class GpuKernels : public testing::TestWithParam<Case> {
 protected:
  const Graph graph = primitives_of(GetParam().inputs, GetParam().body, GetParam().outputs);
};

TEST_P(GpuKernels, MatchTheInterpreter) {
  expect_matches_interpreter(graph, GetParam().sizes, GetParam().tolerance, {}, {}, Target::cuda);
}

TEST_P(GpuKernels, AssembleWithoutSpills) {
  if (!std::filesystem::exists(NVIDIA_TOOLS)) GTEST_SKIP() << "needs ptxas";
  expect_to_assemble_without_spills(ptx_of(graph));
}

INSTANTIATE_TEST_SUITE_P(, GpuKernels, testing::ValuesIn(cases),
                         [](const auto& test) { return test.param.name; });

/// A dtype, and the knob that picks a tile.
class GpuTiles : public testing::TestWithParam<std::tuple<const char*, int>> {
 protected:
  /// In `inputs` and `body`, {0} is the dtype.
  static void expect_right(std::string_view inputs, std::string_view body, std::string_view outputs,
                           double of_halves) {
    const auto [dtype, tile_rows] = GetParam();
    const Graph graph = primitives_of(fmt::format(fmt::runtime(inputs), dtype),
                                      fmt::format(fmt::runtime(body), dtype), outputs);
    expect_matches_interpreter(graph, grid({0}), std::string_view(dtype) == "f32" ? 1e-5 : of_halves, {},
                               {.tile_rows = tile_rows}, Target::cuda);
  }
};

TEST_P(GpuTiles, TakeOperandsInEitherOrder) {
  expect_right("a: {0}[136, 200], b: {0}[200, 72], c: {0}[72, 136]", R"(
    packed = cast(reshape(sin(cast(arange(0, 2000), f32)), [200, 10]), {0})
    y = matmul(a, b) / 16
    z = matmul(a, c, true, true) / 16
    w = matmul(a, packed) / 16)",
               "y, z, w", 2e-3);
}

TEST_P(GpuTiles, TakeBytesAndNarrowWeights) {
  const auto [dtype, tile_rows] = GetParam();
  const Graph graph = primitives_of(
      fmt::format("codes_of_x: u8[136, 288], codes_of_z: i8[72, 288], a: {}[136, 288]", dtype),
      dequantized(288, 72, 16, true, dtype) + "y = a @ w\n" + dequantized(288, 72, 256, false) +
          quantized_rows +
          "z = x @ w\n u = matmul(dequantize_linear(codes_of_z, full([], 0.01, f32)), x, false, true)",
      "y, z, u");
  expect_matches_interpreter(graph, grid({0}), 3e-3, {}, {.tile_rows = tile_rows}, Target::cuda);
}

// The first keys of the later queries, and all keys of some warps, are hidden.
TEST_P(GpuTiles, AttendWithinABand) {
  expect_right("x: {0}[2, 150, 2, 32]", R"(
    h = transpose(x, [0, 2, 1, 3])
    behind = reshape(arange(0, 150), [150, 1]) - arange(0, 150)
    scores = where(less_than(abs(behind - 10), 11), matmul(h, h, false, true) / 16, -inf)
    y = transpose(matmul(softmax(scores), h), [0, 2, 1, 3]))",
               "y", 3e-3);
}

INSTANTIATE_TEST_SUITE_P(, GpuTiles,
                         testing::Combine(testing::Values("f32", "f16"), testing::Values(2, 3, 4, 8)),
                         [](const auto& test) {
                           return fmt::format("{}_{}", std::get<0>(test.param), std::get<1>(test.param));
                         });

TEST(GpuSchedules, ALongSumOfHalvesDoesNotDriftWhereItStaysWide) {
  const Graph graph = primitives_of("a: f16[16, 16384]", "w = cast(a, f32)\n y = matmul(w, w, false, true)");
  const Array a = uniform(DType::f16, {16, 16384}, 0.5, 1);
  CompileOptions options = test_options();
  options.target = Target::cuda;
  EXPECT_THAT(Compiled(graph, options)(a), IsClose(interpret(graph, {a}, {})[0], {.relative = 5e-6}));
}

TEST(GpuSchedules, QuantizingKeepsWeightsBeyondTheRangeOfF16) {
  const Array x = uniform(DType::f16, {3, 128}, 0.5, 1);
  for (const double size : {1e6, 1e-9}) {
    Graph graph;
    const Tensor weights = prim::constant(graph, uniform({128, 64}, size, 2 * size));
    graph.output("y", prim::dot(prim::cast(graph.input("x", x.type()), DType::f32), weights, 0, 1));
    const Compiled model(graph, {.name = "model", .target = Target::cuda, .quantize = {WeightFormat::int8}});
    EXPECT_THAT(model(x), IsClose(interpret(graph, {x}, {})[0], {.relative = 1e-2}));
  }
}

TEST(GpuSchedules, AttentionKeepsSpecialValues) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Compiled model(primitives_of("q: f32[n, 2], key: f32[2, 2], v: f32[2, 2], mask: f32[n, 2]",
                                     "y = matmul(softmax(matmul(q, key) + mask), v)"),
                       {.name = "model", .target = Target::cuda});
  const Array y = model(
      Array(DType::f32, {4, 2}), Array(DType::f32, {2, 2}), array_of(DType::f32, {2, 2}, {3e38, 1, 3e38, 2}),
      array_of(DType::f32, {4, 2}, {0, 0, -infinity, 0, -infinity, -infinity, infinity, 0}));
  const double nan = std::nan("");
  EXPECT_THAT(y, IsClose(array_of(DType::f32, {4, 2}, {3e38, 1.5, 3e38, 2, nan, nan, nan, nan}), {1e-6, 0}));
}

TEST(GpuSchedules, TheHostRunsLoopsAndBranchesAroundScatters) {
  expect_matches_interpreter(primitives_of("x: f32[n, 8], at: i64[2]", R"(
    y = for i in n with total = sum(x, axis=[0]), row in x {
      next = if greater_than(sum(row), 0) { yield total + cast(i, f32) } else { yield -total }
      yield prim.scatter(next, at, [1.0, 2.0], 0, "add")
    })"),
                             grid({0, 5}), 1e-5, {}, {}, Target::cuda);
}

TEST(GpuSchedules, ThoseOfHalideAssembleToo) {
  if (!std::filesystem::exists(NVIDIA_TOOLS)) GTEST_SKIP() << "needs ptxas";
  const Graph graph = primitives_of("a: f32[256, 128]", "y = a * a");
  for (const Scheduler scheduler : halides_schedulers(Target::cuda)) {
    const std::vector<std::string> modules = ptx_of(graph, scheduler);
    EXPECT_NE(modules[0], ptx_of(graph)[0]);
    expect_to_assemble_without_spills(modules);
  }
}

/// The entry for large, aligned tensors.
std::string first_entry(std::string_view inputs, std::string_view body) {
  const std::string ptx = ptx_of(primitives_of(inputs, body))[0];
  return ptx.substr(0, ptx.find(".entry entry1("));
}

TEST(MachineCode, HasTensorCoresInTheInnerLoop) {
  if (!std::filesystem::exists(NVIDIA_TOOLS)) GTEST_SKIP() << "needs ptxas and nvdisasm";
  const std::tuple<std::string, std::string, const char*> dots[] = {
      {"x: f16[4096, 512], w: f16[512, 4096]", "", "HMMA"},
      {"x: f16[8192, 256]", dequantized(256, 256, 16, true, "f16"), "HMMA"},
      {"codes_of_x: u8[16384, 2048]", dequantized(2048, 128, 256, false) + quantized_rows, "IMMA"}};
  const TemporaryFolder folder;
  for (const auto& [inputs, operands, instruction] : dots) {
    const std::vector<std::string> modules = ptx_of(primitives_of(inputs, operands + "y = x @ w"));
    expect_to_assemble_without_spills(modules);
    write_file(folder / "dot.ptx", *std::ranges::max_element(modules, {}, [](const std::string& ptx) {
                 return ptx.rfind("mma.sync") + 1;
               }));
    ASSERT_THAT(run_command({ptxas, "--gpu-name=sm_80", "--entry=entry0", "-o", folder / "dot.cubin",
                             folder / "dot.ptx"}),
                Succeeded());
    const std::string code =
        run_command({NVIDIA_TOOLS "/nvdisasm", "--print-code", folder / "dot.cubin"}).output;
    // The last label before the first product must be one that a later branch goes back to.
    const size_t first = code.find(instruction);
    ASSERT_NE(first, std::string::npos) << inputs;
    const size_t label = code.rfind("\n.L_x_", first) + 1;
    const size_t end =
        code.find(fmt::format("BRA `({})", code.substr(label, code.find(':', label) - label)), first);
    ASSERT_NE(end, std::string::npos) << inputs;
    EXPECT_GE(count_of(code.substr(label, end - label), instruction), 32) << inputs;
  }
}

TEST(Ptx, KeepsToIeeeArithmetic) {
  const std::string entry =
      first_entry("a: f32[n], b: f32[n]", "y = sqrt(a * b + a) / b + pow(a, 3) - pow(b, 2)");
  EXPECT_EQ(count_of(entry, R"(fma\.|approx|ftz|div\.full|mul\.f32)"), 0) << entry;
  EXPECT_THAT(entry, testing::AllOf(HasSubstr("sqrt.rn.f32"), HasSubstr("div.rn.f32")));
}

TEST(Ptx, LeavesNoProductForTheAssemblerToFuse) {
  const std::string entry = first_entry(
      "a: f32[n]",
      "y = erf(a) + tanh(a) + exp(a) + expm1(a) + log(a) + log1p(a) + sin(a) + elementwise_pow(a, a)");
  EXPECT_EQ(count_of(entry, R"(mul\.f(32|64))"), 0);
  const Compiled model(primitives_of("a: f32[2]", "y = erf(a) + tanh(a)"),
                       {.name = "model", .target = Target::cuda});
  EXPECT_THAT(values_of(model(array_of(DType::f32, {2}, {1e30, -20}))), testing::ElementsAre(2, -2));
}

}  // namespace
}  // namespace primfuse
