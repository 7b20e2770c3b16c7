// Kernels as one writes them in NumPy: stencils, several outputs, states, scans and sorts.

#include "tests/passes/plan_of.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

/// From empty, over smaller than a halo and smaller than a vector, to several runs of several tiles.
const std::vector<DimValues> images =
    concatenated(grid({0, 1, 2, 3, 5, 9}, {0, 1, 3, 6, 17, 21, 41}), grid({70}, {133}));
const std::vector<DimValues> lines = grid({0, 1, 3, 17}, {0, 1, 7, 8, 9, 33, 130});

const std::string blur = "a = x[:, :-2] + x[:, 1:-1] + x[:, 2:]\n b = (a[:-2] + a[1:-1] + a[2:]) * 0.11\n";
const std::string two_blurs =
    blur + "c = b[:, :-2] + b[:, 1:-1] + b[:, 2:]\n y = (c[:-2] + c[1:-1] + c[2:]) * 0.11";
const std::string heat =
    "p = pad(u, [1, 1, 1, 1])\n"
    "v = u + 0.2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)\n";
const std::string adam_inputs = "w: f32[n, d], g: f32[n, d], m: f32[n, d], v: f32[n, d]";
const std::string adam =
    "m2 = 0.9 * m + 0.1 * g\n v2 = 0.99 * abs(v) + 0.01 * g * g\n w2 = w - 0.01 * m2 / (sqrt(v2) + 0.1)";
const PlanOptions adam_states{.states = {{"w", "w2"}, {"m", "m2"}, {"v", "v2"}}};

std::string repeated(const std::string& line, int count) {
  return count == 0 ? "" : line + repeated(line, count - 1);
}

struct Case {
  std::string name, inputs, body;
  std::vector<DimValues> sizes;
  size_t launches;
  std::string outputs = "y";
};

// clang-format off
const Case cases[] = {
    {"TwoBlurs", "x: f32[n, d]", two_blurs, images, 1},
    {"PaddedFivePoints", "u: f32[n, d]", heat, images, 1, "v"},
    {"RepeatedEdges", "x: f32[n, d]", "p = pad(exp(x), [2, 1, 1, 2], mode=\"edge\")\n y = p[3:, :-3] - p[:-3, 3:] * p[1:-2, 1:-2]",
     grid({1, 2, 9, 40}, {1, 3, 17, 70}), 1},
    {"AnEdgeBesideOtherUses", "x: f32[n + 3, d]", "v = exp(x)\n y = v[:, 1:] + v[:, :-1] + pad(v[1:-1, 1:], [1, 1, 0, 0], mode=\"edge\")",
     grid({0, 17}, {2, 100}), 1},
    {"BlursOfAColumn", "x: f32[20, d], b: f32[44]", repeated("b = (b[:-2] + b[1:-1] + b[2:]) * 0.3\n", 12) + "y = b[:, none] * x", lines, 1},
    {"TwoOutputsOfOneEdge", "x: f32[n, d]", "p = pad(x, 1, mode=\"edge\")\n a = p[1:-1, 2:] - p[1:-1, :-2]\n c = p[2:, 1:-1] - p[:-2, 1:-1]\n"
     "y, z = hypot(a, c), atan2(c, a)", grid({1, 9}, {1, 40}), 1, "y, z"},
    {"MedianFilter", "codes: u8[n, d]", "y = sort(stack([codes[:-2, :-2], codes[:-2, 1:-1], codes[:-2, 2:], codes[1:-1, :-2], codes[1:-1, 1:-1],"
     "codes[1:-1, 2:], codes[2:, :-2], codes[2:, 1:-1], codes[2:, 2:]]), axis=0)[4]", images, 1},
    {"AssignedInterior", "x: f32[n, d]", blur + "y = x\n y[1:-1, 1:-1] += b\n y[:, :1] = 0", images, 1},
    {"Pyramid", "x: f32[n, d]", blur + "h = b[::2, ::2]\n y = h[:-1, :-1] + h[1:, 1:]", images, 1},
    {"ThreeDims", "x: f32[k, n, d]", "e = tanh(x)\n y = e[2:, 1:-1, 1:-1] + e[:-2, 1:-1, 1:-1] + e[1:-1, 2:, 1:-1] + e[1:-1, :-2, 1:-1]"
     " + e[1:-1, 1:-1, 2:] + e[1:-1, 1:-1, :-2]", grid({2, 5, 37}, {3, 20, 35}, {1, 3, 20}), 1},
    {"AlongOneAxis", "x: f64[d]", "e = exp(x)\n y = e[:-2] + e[1:-1] * e[2:]", grid({0}, {0, 2, 3, 9, 40, 70001}), 1},
    {"InterleavedChannels", "x: f32[n, d, 3]", blur + "y = b", images, 1},
    {"Planes", "x: f32[3, n, d]", "g = x[0] + 2 * x[1] + x[2]\n y = x[:, 1:-1, 1:-1] * (g[:-2, 1:-1] + g[2:, 1:-1] - g[1:-1, 2:])", images, 1},
    {"Bytes", "codes: u8[n, d]", "x = cast(codes, u16)\n a = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]\n"
     "y = cast((a[:-2] + 2 * a[1:-1] + a[2:] + 8) >> 4, u8)", images, 1},
    {"BytesInWideIntegers", "codes: u8[n, d]", "x = cast(codes, i32)\n a = pad(x[:, 2:] - x[:, :-2], [1, 1, 0, 0], -300)\n"
     "g = a[:-2] + 2 * a[1:-1] + a[2:]\n y = where(g < -9, abs(g) // 3, (g << 5) % 7) + g * g + maximum(g * 40, 5) - (g >> 2)\n"
     "z = cast(cast(a[2:], u32) + 40000, f32) + cast(cast(g, u8), f32)", images, 1, "y, z"},
    {"TwoGradients", "x: f32[n, d]", blur + "u = b[1:, :-1] - b[:-1, :-1]\n v = b[:-1, 1:] - b[:-1, :-1]", images, 1, "u, v"},
    {"ThreeOutputsThatShareWork", "x: f32[n, d]", "e = exp(x)\n a = e + 1\n b = e * x\n c = a / (b * b + 1)", lines, 1, "a, b, c"},
    {"ComplexProduct", "a: f32[d, 2], b: f32[d, 2]",
     "y = stack([a[:, 0] * b[:, 0] - a[:, 1] * b[:, 1], a[:, 0] * b[:, 1] + a[:, 1] * b[:, 0]], axis=-1)", lines, 1},
    {"ScanOfRows", "x: f32[n, d]", "y = cumsum(x * x, axis=1) * 0.5", lines, 1},
    {"ScanOfColumns", "x: f32[n, d]", "y = 1 + cumsum(abs(x), axis=0)", lines, 1},
    {"ScanOfIntegers", "x: i16[n, d]", "y = cumsum(x, axis=1)", lines, 1},
    {"SortOfRows", "x: f32[n, d]", "y = sort(x * x)", concatenated(lines, grid({2}, {3000})), 1},
    {"PositionsOfTies", "x: i8[n, d]", "y = argsort(x, descending=true)", concatenated(lines, grid({2}, {3000})), 1},
    {"PairwiseSums", "p: f32[n, 3]", "r = p[:, none] - p[none]\n y = sum(r * rsqrt(sum(r * r, axis=[2], keepdim=true) + 1), axis=[1])",
     grid({0, 1, 7, 16, 45}), 1},
};
// clang-format on

class Numerical : public ::testing::TestWithParam<Case> {};

TEST_P(Numerical, IsOneKernelWithNothingStoredAndMatchesTheInterpreter) {
  const Case& test = GetParam();
  const Graph graph = primitives_of(test.inputs, test.body, test.outputs);
  const Plan plan = make_plan(graph);
  EXPECT_EQ(plan.launches.size(), test.launches) << to_text(plan);
  EXPECT_TRUE(plan.slots.empty()) << to_text(plan);
  expect_matches_interpreter(graph, test.sizes, 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Numerical, ::testing::ValuesIn(cases),
                         [](const auto& test) { return test.param.name; });

size_t workspace_of(const Compiled& model, const Ints& dims) {
  const pf_options options{.struct_size = sizeof(pf_options), .threads = 1};
  return model.executable().function<Executable::WorkspaceBytes>("workspace_bytes")(dims.data(), &options);
}

TEST(Stencils, TwoBlursNeedWorkspaceOnlyForRows) {
  const Compiled model(primitives_of("x: f32[n, d]", two_blurs));
  EXPECT_EQ(workspace_of(model, {100, 2000}), workspace_of(model, {20000, 2000}));
  EXPECT_LE(workspace_of(model, {20000, 2000}), sizeof(float) * 2000 * 40);
}

TEST(Stencils, StreamAndSplitLongLinesIntoTiles) {
  const std::vector<DimValues> sizes = grid({5, 41}, {517, 520, 2311});
  expect_matches_interpreter(primitives_of("x: f32[n, d]", two_blurs), sizes, 1e-5, {},
                             {.stream = 1, .block_kib = 32});
  expect_matches_interpreter(primitives_of("u: f32[n, d]", heat, "v"), sizes, 1e-5, {}, {.stream = 1});
}

TEST(Stencils, TakeSeveralTimeStepsInOneKernel) {
  const auto steps = [](const char* count) {
    return primitives_of("x: f32[n, d], k: dim",
                         fmt::format("y = for t in {} with u = x {{ {} yield v }}", count, heat));
  };
  EXPECT_EQ(make_plan(steps("4")).launches.size(), 1);
  expect_matches_interpreter(steps("k"), grid({0, 2, 23}, {1, 37}, {0, 1, 4, 11}), 1e-5);
}

TEST(Stencils, ReadNothingOfASliceThatTurnsOutEmpty) {
  for (const char* body : {"y = pad(x[3:4], [1, 1, 0, 0]) * 2", "y = x\n y[3:4] = x[3:4] * 2",
                           "y = pad(x[:1] + 1, [1, 1, 0, 0]) * 2"})
    expect_matches_interpreter(primitives_of("x: f32[n, d]", body), grid({0, 1, 4}, {1, 3000}), 1e-6);
}

TEST(Stencils, TakeBoundaryConditionsAndPeriodicFields) {
  const Graph graph = primitives_of("x: f32[n + 3, d + 3], k: dim", R"(y = for t in k with u = x {
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    u[0] = u[1]
    u[:, -1] = u[:, -2]
    yield u
  }
  p = pad(x, 2, mode="wrap")
  z = p[4:, 2:-2] + p[2:-2, :-4] + roll(x, [1, -k], [0, 1])
  z[1::2, ::2] = x[:-1:2, ::2])",
                                    "y, z");
  expect_matches_interpreter(graph, grid({0, 12}, {0, 30}, {0, 5}), 1e-5);
}

TEST(Stencils, StaySmallEnoughToCompile) {
  const Plan pools = plan_of("x: f32[1, 1, n, d]", repeated("x = pool2d(x, [7, 7], [1, 1])\n", 6) + "y = x");
  for (const Kernel& kernel : pools.kernels) {
    EXPECT_LT(kernel.steps.size(), 400);
    EXPECT_EQ(kernel.rank(), 2);  // No kernel stores windows.
  }
  // With its channels open, a pixel's neighbours would lie no constant distance apart.
  const Plan blurs = plan_of("x: f32[n, d, 3]", "x = x[..., :min(n, 3)] * 2\n" +
                                                    repeated("x = x[:, :-1] + x[:, 1:]\n", 3) + "y = x");
  EXPECT_EQ(blurs.kernels.back().rank(), 3);
}

TEST(States, AdamIsOneKernelThatNeedsNoWorkspace) {
  const Graph graph = primitives_of(adam_inputs, adam, "w2, m2, v2");
  const Plan plan = make_plan(graph, adam_states);
  EXPECT_EQ(plan.body.statements.size(), 1) << to_text(plan);
  CompileOptions options = test_options();
  options.states = adam_states.states;
  EXPECT_EQ(workspace_of(Compiled(graph, options), {1000, 1000}), 0);
  expect_matches_interpreter(graph, concatenated(lines, grid({70}, {1001})), 1e-5, adam_states);
}

TEST(States, AreInPlaceOnlyIfEachElementIsReadBeforeItIsWritten) {
  const struct {
    const char *inputs, *body;
    bool copies;
  } updates[] = {{"x: f32[d]", "y = x + 1", false},
                 {"x: u8[n, d]", "y = x * 3 + 1", false},
                 {"x: f16[d, 3], b: f16[3]", "y = maximum(x, b) * 2", false},
                 {"x: f32[d], b: f32[n]", "y = x * sum(b)", false},
                 {"x: f32[n, d]", "y = x * sum(x[:1] * x[:1])", false},
                 {"x: f32[n, d]", "y = x - max(x, axis=[0])", true},
                 {"x: f32[d]", "y = x + x[::-1]", true},
                 {"x: f32[d, 2]", "y = stack([x[:, 1], x[:, 0]], axis=1)", true},
                 {"x: f32[d]", "y = x + pad(x, [1, 0])[:-1]", true}};
  const PlanOptions options{.states = {{"x", "y"}}};
  for (const auto& [inputs, body, copies] : updates) {
    const Graph graph = primitives_of(inputs, body);
    const Plan plan = make_plan(graph, options);
    SCOPED_TRACE(to_text(plan));
    EXPECT_EQ(std::holds_alternative<statement::Copy>(plan.body.statements.back().action), copies);
    expect_matches_interpreter(graph, grid({1, 3}, {0, 1, 7, 9, 33, 130, 301}), 1e-5, options);
  }
}

TEST(Neighbours, NeverStoreTheMatrixOfDistances) {
  for (const char* search :
       {"y = argmin(s, axis=1)", "v, y = topk(s, 4, largest=false)", "y = sum(exp(-s), axis=[1])"}) {
    const Graph graph =
        primitives_of("q: f32[n, 16], c: f32[d, 16]",
                      std::string("s = sum(c * c, axis=[1]) - 2 * q @ transpose(c, [1, 0])\n") + search);
    SCOPED_TRACE(to_text(make_plan(graph)));
    EXPECT_LT(workspace_of(Compiled(graph), {20000, 4000}), sizeof(float) * 200 * 4000);
    expect_matches_interpreter(graph, grid({0, 1, 130}, {4, 50}), 1e-4);
  }
}

}  // namespace
}  // namespace primfuse
