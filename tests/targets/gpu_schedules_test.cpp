// Each version of each kind of GPU kernel: its results on PoCL, and its PTX.

#include <regex>

#include "aot/temporary_folder.h"
#include "frontends/files.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/programs.h"
#include "tests/targets/fake_cuda.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::Not;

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

void expect_to_assemble_without_spills(const std::vector<std::string>& modules) {
  ASSERT_GE(modules.size(), 2U);
  const TemporaryFolder folder;
  for (const std::string& ptx : modules) {
    EXPECT_THAT(ptx, Not(HasSubstr(".ftz.f32")));
    write_file(folder / "module.ptx", ptx);
    for (const char* gpu : {"sm_80", "sm_90"}) {
      EXPECT_THAT(run_command({"ptxas", "--gpu-name", gpu, "--warn-on-spills", "--warning-as-error", "-o",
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

// clang-format off
const Case cases[] = {
    {"Map", "a: f32[n, d], b: f32[d]", "y = silu(a + b)", grid({0, 1, 37}, {1, 7, 64})},
    {"MapOfNarrowTypes", "a: f16[n], b: bf16[n], c: bool[n]", "y = where(c, a, cast(b, f16))\n z = less_than(a, y)", grid({5, 8, 4104}), "y, z", 0},
    {"TransposeAndStack", "a: f32[n, d]", "y = transpose(a, [1, 0])\n z = stack([a, -a], axis=-1)", grid({3, 41}, {9, 68}), "y, z"},
    {"Gather", "table: f32[5, 16], ids: i64[n]", "y = gather(table, ids)", grid({0, 1, 70})},
    {"RowsOfAnyLength", "a: f32[n, d]", "y = a - mean(a, axis=[1], keepdim=true)", grid({3}, {0, 5, 128, 131, 1024, 1025, 8192, 8195, 32768, 32771}), "y", 1e-5},
    {"Softmax", "a: f32[n, 768], b: f32[n, 10]", "y = softmax(a)\n z = softmax(b)", grid({0, 1, 37}), "y, z"},
    {"LayerNormWithStatistics", "a: f16[n, 2056], g: f16[2056]", "y, m, v = layer_norm(a, g, g)", grid({3}), "y, m, v", 2e-3},
    {"ManyReductionsOfABlock", "a: f64[2, 2056]", "y = layer_norm(layer_norm(layer_norm(layer_norm(layer_norm(a) + a) - a) + a) - a)", grid({0})},
    {"OuterAxis", "a: f32[n, 37], b: f64[3, 24, 33]", "y = softmax(a, axis=0)\n z = sum(b, axis=[1])", grid({0, 3, 300, 1100}), "y, z"},
    {"Dot", "a: f32[n, k], b: f32[k, d], c: f32[d]", "y = relu(matmul(a, b) / 32 + c)", grid({1, 70}, {7, 65}, {0, 9, 1100}), "y", 1e-5},
    {"Convolution", "x: f32[n, 41, 5]", "w = reshape(sin(cast(arange(0, 300), f32)), [3, 5, 20])\n y = prim.dot(prim.window(x, 1, 20, 3, 2, 1), w, 0, 2)", grid({1, 3}), "y", 1e-5},
    {"Scan", "a: i32[n, d]", "y = prim.scan(a, \"add\", 1)", grid({3}, {1, 40, 1100})},
    {"Sort", "a: f32[n, d]", "y = prim.sort(prim.bitcast(a, u32), d)", grid({3}, {1, 2, 37, 300})},
};
// clang-format on

class GpuKernels : public testing::TestWithParam<Case> {
 protected:
  const Graph graph = primitives_of(GetParam().inputs, GetParam().body, GetParam().outputs);
};

TEST_P(GpuKernels, MatchTheInterpreterOnPocl) {
  if (!fake_cuda::can_run()) GTEST_SKIP() << "needs PoCL";
  expect_matches_interpreter(graph, GetParam().sizes, GetParam().tolerance, {}, {}, Target::cuda_test);
}

TEST_P(GpuKernels, AssembleWithoutSpills) {
  if (!has_program("ptxas")) GTEST_SKIP() << "needs ptxas";
  expect_to_assemble_without_spills(ptx_of(graph));
}

INSTANTIATE_TEST_SUITE_P(, GpuKernels, testing::ValuesIn(cases),
                         [](const auto& test) { return test.param.name; });

TEST(GpuSchedules, LargeTilesOfADotMatchTheInterpreter) {
  if (!fake_cuda::can_run()) GTEST_SKIP() << "needs PoCL";
  expect_matches_interpreter(primitives_of("a: f32[130, 19], b: f32[19, 135]", "y = matmul(a, b)"), grid({0}),
                             1e-5, {}, {.tile_rows = 8}, Target::cuda_test);
}

TEST(GpuSchedules, TheHostRunsLoopsAndBranchesAroundScatters) {
  if (!fake_cuda::can_run()) GTEST_SKIP() << "needs PoCL";
  expect_matches_interpreter(primitives_of("x: f32[n, 8], at: i64[2]", R"(
    y = for i in n with total = sum(x, axis=[0]), row in x {
      next = if greater_than(sum(row), 0) { yield total + cast(i, f32) } else { yield -total }
      yield prim.scatter(next, at, [1.0, 2.0], 0, "add")
    })"),
                             grid({0, 5}), 1e-5, {}, {}, Target::cuda_test);
}

TEST(GpuSchedules, ThoseOfHalideAssembleToo) {
  if (!has_program("ptxas")) GTEST_SKIP() << "needs ptxas";
  const Graph graph = primitives_of("a: f32[256, 128]", "y = a * a");
  for (const Scheduler scheduler : halides_schedulers(Isa::cuda)) {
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

int64_t count_of(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
}

constexpr const char* wide_load = R"(ld\.global\S*\.v(4\..32|2\..64))";
constexpr const char* wide_store = R"(st\.global\S*\.v(4\..32|2\..64))";

TEST(Ptx, AMapMovesSixteenBytesAtATime) {
  for (const char* input : {"x: f32[n, 768]", "x: f16[n, 768]"}) {
    const std::string entry = first_entry(input, "y = silu(x)");
    EXPECT_GT(count_of(entry, wide_load), 0);
    EXPECT_EQ(count_of(entry, wide_load), count_of(entry, R"(ld\.global)"));
    EXPECT_EQ(count_of(entry, wide_load), count_of(entry, wide_store));
  }
}

TEST(Ptx, AWarpReadsItsRowOnceAndShuffles) {
  const std::string entry = first_entry("x: f32[n, 768]", "y = softmax(x)");
  EXPECT_EQ(count_of(entry, wide_load), 768 / 32 / 4);
  EXPECT_EQ(count_of(entry, R"(ld\.global)"), 768 / 32 / 4);
  EXPECT_EQ(count_of(entry, "shfl.sync.bfly"), 2 * 5);
  EXPECT_EQ(count_of(entry, R"(\.shared\.|\.local)"), 0);
}

TEST(Ptx, ADotFeedsATileOfRegistersFromSharedMemory) {
  const std::string entry = first_entry("a: f32[2048, 512], b: f32[512, 2048]", "y = matmul(a, b)");
  EXPECT_GE(count_of(entry, "fma.rn.f32"), 16 * count_of(entry, R"(ld\.shared)"));
  EXPECT_GT(count_of(entry, R"(ld\.shared)"), 0);
}

TEST(Ptx, KeepsToIeeeArithmetic) {
  const std::string entry =
      first_entry("a: f32[n], b: f32[n]", "y = sqrt(a * b + a) / b + pow(a, 3) - pow(b, 2)");
  EXPECT_EQ(count_of(entry, R"(fma\.|approx|ftz|div\.full|mul\.f32)"), 0) << entry;
  EXPECT_THAT(entry, testing::AllOf(HasSubstr("sqrt.rn.f32"), HasSubstr("div.rn.f32")));
}

}  // namespace
}  // namespace primfuse
