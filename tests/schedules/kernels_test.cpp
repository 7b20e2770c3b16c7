// Each kind of kernel and each of its versions, at sizes around their thresholds.

#include "schedules/scratch.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

const Ints around_vectors = {0, 1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 130};
const std::vector<DimValues> rows = grid({0, 1, 5, 17, 35}, around_vectors);
const std::vector<DimValues> matrices = grid({1, 5, 6, 7, 50}, {1, 7, 16, 17, 65}, {0, 1, 9, 40});

struct Case {
  std::string name, inputs, body;
  std::vector<DimValues> sizes;
  std::string outputs = "y";
  double tolerance = 2e-6;
};

const std::string weights = "w = reshape(sin(cast(arange(0, 1680), f32)), [24, 70])\n";

// clang-format off
const Case cases[] = {
    {"Map", "a: f32[n, d], b: f32[d]", "y = silu(a + b)", rows},
    {"MapInManyTasks", "a: f32[n, d], b: f32[d]", "y = exp(a) * b", {{{"n", 3}, {"d", 20011}}, {{"n", 301}, {"d", 77}}}},
    {"MapOfHalves", "a: f16[n], b: bf16[n]", "y = a * cast(b, f16)\n z = cast(a, bf16) + b", grid(around_vectors), "y, z", 0},
    {"MapOfBytes", "a: i8[n], b: bool[n]", "y = where(b, a * 77, -a)\n z = less_than(a, y)", grid(around_vectors), "y, z"},
    {"MapOfDoubles", "a: f64[n]", "y = exp(a) / (a * a + 1)", grid(around_vectors), "y", 1e-15},
    {"MapOfAScalar", "a: f32[]", "y = tanh(a)", grid({0})},
    {"MapOverShortPixels", "a: f32[n, 3], b: f32[3]", "y = a * b", grid(around_vectors)},
    {"DimThatMayBeOne", "a: f32[n], b: f32[d]", "y = a + b", {{{"n", 40}, {"d", 1}}, {{"n", 1}, {"d", 40}}, {{"n", 40}, {"d", 40}}, {{"n", 0}, {"d", 1}}}},
    {"DimThatMayBeOneInARow", "a: f32[5, d], b: f32[40]", "y = softmax(a + b)", grid({0}, {1, 40})},
    {"DimsAsValues", "a: f32[n, d]", "y = shape(a)\n z = arange(2, 3 * d + 2, 3) * n", rows, "y, z"},
    {"DimsAsLargeValues", "a: i64[n]", "y = maximum(shape(a) * 1000000000000, 5000000000000) + shape(a) * 6364136223846793005 / 7\n"
     "z = a + max(n * n * n, 5) + floor_div(7 - n * n * n, 5)", grid({1, 3, 2000}), "y, z"},
    {"HugeSteps", "a: f32[n, 768]", "y = slice(a, [0], [0], [n], [100000])\n z = slice(y, [0], [0], [n], [100000])\n w = slice(a, [0], [0], [n], [9999999])", grid({0, 1, 3}), "y, z, w"},
    {"ConcatOfADifference", "a: f32[n, d - 1]", "y = concat([a, -a], axis=1)\n z = concat([flatten(a, 0, 1), flatten(a, 0, 1)])", grid({0, 3}, {1, 2, 20}), "y, z"},
    {"Transpose", "a: f32[n, d]", "y = transpose(a, [1, 0])", rows},
    {"TransposeInTiles", "a: f32[n, d, k], b: i32[n, k, d]", "y = transpose(a, [0, 2, 1]) + cast(b, f32)\n z = transpose(b, [2, 1, 0])", grid({1, 9}, {7, 8, 19}, {5, 16, 21}), "y, z"},
    {"InputsAsOutputs", "a: i16[n]", "y = a\n z = a", grid({0, 5, 40}), "y, z"},
    {"ValuesOfALongAttention", "p: f32[2, 3, n, k], v: f32[2, 1, k, 128], q: f32[n, k]", "y = matmul(p, v) / 32\n z = relu(matmul(q, v[1, 0, :, :64])) / 32", grid({1, 2}, {0}, {1024, 1025, 1536, 2300}), "y, z", 2e-5},
    {"Stack", "a: f32[n, d], b: f32[n, d]", "y = relu(stack([a, b], axis=-1))", rows},
    {"Rotation", "a: f32[n, 3, 24]", "y = a + concat([-slice(a, [2], [12], [24]), slice(a, [2], [0], [12])], axis=2)", grid({0, 1, 9})},
    {"UnevenConcat", "a: f16[n, d], b: f16[n, k]", "y = concat([a, abs(b), a], axis=1)", grid({0, 3}, {0, 1, 20}, {0, 9})},
    {"Embedding", "table: f32[5, d], ids: i64[n]", "y = layer_norm(gather(table, ids))", rows, "y", 1e-3},
    {"GatherAtComputedIndices", "table: f32[7], a: i64[n]", "z = a * 3\n y = gather(table, z)", grid(around_vectors), "y, z"},
    {"GatherAlongRows", "table: i32[n, 5], ids: i8[d]", "y = gather(table, ids, axis=1)", rows},
    {"Softmax", "a: f32[n, d]", "y = softmax(a)", rows},
    {"SoftmaxOfLongRows", "a: f32[n, d]", "y = softmax(a) * d", grid({3}, {2047, 2048, 2049, 4097, 9000})},
    {"SoftmaxOfFixedRows", "a: f16[n, 300]", "y = softmax(a)", grid({0, 1, 40}), "y", 1e-3},
    {"ManyCachedRows", "a: f32[n, 4000]", "b = softmax(a) * 4000\n c = softmax(softmax(softmax(b - a) + a) - a)\n y = softmax(softmax(softmax(softmax(softmax(c + a) - a) + a) - a) + a)", grid({3})},
    {"SoftmaxOfShortRows", "a: f32[n, 10]", "y = softmax(a)", grid(around_vectors)},
    {"SoftmaxOfAMiddleAxis", "a: f32[n, 24, 37]", "y = softmax(a, axis=1)", grid({0, 1, 9})},
    {"SoftmaxOfTheOuterAxis", "a: f32[n, d]", "y = softmax(a, axis=0)", grid({0, 3, 127, 128, 200}, {1, 8, 17, 127, 128, 300})},
    {"SoftmaxOfOneRow", "a: f32[n]", "y = softmax(a) * n", grid({1, 100, 65535, 65536, 70001})},
    {"LayerNormWithStatistics", "a: f16[n, d], g: f16[d]", "y, m, v = layer_norm(a, g, g, epsilon=0.1)", rows, "y, m, v", 2e-3},
    {"ResidualStoredInPassing", "a: f32[n, d], b: f32[n, d]", "z = a + b\n y = rms_norm(z)", rows, "y, z"},
    {"RemainderOfARowOverItsMaximum", "a: f32[n, 20]", "b = floor(abs(a)) * 0 + 41\n y = prim.truncated_mod(b / reshape(max(b, axis=[1]), [n, 1]), b / b)", grid({3})},
    {"NormOverGroups", "a: f32[n, 6, d], g: f32[6, 1]", "y = reshape(layer_norm(reshape(a, [n, 2, 3 * d]), epsilon=0.1, begin_norm_axis=2), [n, 6, d]) * g", rows},
    {"MeanOfColumns", "a: f32[n, 100]", "y = mean(a, axis=[0])", grid({0, 1, 64, 65, 128, 1000})},
    {"SoftmaxOfColumnsInOverlappingTiles", "a: f32[n, 1030]", "y = softmax(a, axis=0)", grid({3, 130})},
    {"SumOverPartedAxes", "a: f32[n, 5, d]", "y = sum(a, axis=[0, 2])", rows, "y", 1e-5},
    {"IntegerReductions", "a: i8[n, d]", "y = prod(a + 3, axis=[1])\n z = min(a, axis=[0])", rows, "y, z"},
    {"BoolReduction", "a: bool[n, d]", "y = min(a, axis=[1])", rows},
    {"Argmax", "a: i32[n, d]", "y = argmax(a, axis=1)", grid({0, 1, 17}, {1, 9, 16, 67})},
    {"Dot", "a: f32[n, k], b: f32[k, d], c: f32[d]", "y = relu(matmul(a, b) + c)", matrices, "y", 1e-5},
    {"DeepDot", "a: f32[n, k], b: f32[d, k]", "y = matmul(a, b, transpose_y=true) / 32", grid({7}, {20, 70}, {511, 512, 513, 1500}), "y", 1e-5},
    {"DotWithATransposedOperand", "a: f32[n, 21], b: f32[d, 21]", "y = matmul(a, b, transpose_y=true) / 3\n z = matmul(b, b, transpose_y=true)", grid({1, 7}, {5, 16, 64, 75}), "y, z", 1e-5},
    {"DeepDotWithAResidual", "a: f32[n, 300], b: f32[300, d], c: f32[n, d]", "y = matmul(a, b) + c", grid({1, 13}, {3, 64, 70}), "y", 1e-4},
    {"DotWithWeights", "a: f32[n, 24]", weights + "y = gelu(matmul(a, w))", grid({0, 1, 5, 6, 7, 13, 3000}), "y", 1e-5},
    {"DotsOfAwkwardWidths", "a: f32[n, 7]", "w = sin(cast(arange(0, 1680), f32))\n y = matmul(a, reshape(w, [7, 240]))\n"
     "z = matmul(a, reshape(slice(w, [0], [0], [280]), [7, 40]))", grid({1, 3, 17}), "y, z", 1e-5},
    {"DotsOfKnownRows", "a: f32[16, 7], b: f32[49, 7]", "w = reshape(sin(cast(arange(0, 1344), f32)), [7, 192])\n y = matmul(a, w)\n z = matmul(b, w)", grid({0}), "y, z", 1e-5},
    {"DotStoredAlongItsRows", "a: f32[n, 24], b: f32[70, n]", weights + "y = transpose(matmul(a, w), [1, 0]) + b", grid({1, 3, 8, 21}), "y", 1e-5},
    {"DotOverThreeOpenAxes", "a: f32[n, d, k, 24]", weights + "y = matmul(a, w)", grid({2}, {1, 3}, {5}), "y", 1e-5},
    {"OneRowWithWeights", "a: f32[24]", weights + "y = matmul(a, w)", grid({0}), "y", 1e-5},
    {"DotOfDoubles", "a: f64[n, k], b: f64[k, d]", "y = matmul(a, b)", matrices, "y", 1e-14},
    {"DotOfIntegers", "a: i32[n, k], b: i32[k, d]", "y = matmul(a, b)", matrices},
    {"DotBehindOneFlag", "c: bool[], a: f32[n, 33], b: f32[d, 33]", "y = where(c, matmul(a, b, false, true), -9)\n z = where(c, -9, matmul(b, a, false, true))", grid({1, 70}, {5, 700}), "y, z", 1e-5},
    {"RowsBehindOneFlag", "c: f32[], a: f32[n, d]", "y = where(less_than(c, 0), softmax(a), -9)\n z = where(less_than(c, 0), -9, softmax(a, axis=0))", grid({1, 70}, {5, 700}), "y, z"},
    {"ARowBehindItsOwnMaximum", "a: f32[n]", "y = where(less_than(max(a), 100), softmax(a), -9)", grid({5, 700})},
    {"MatrixTimesVector", "a: f32[n, d], b: f32[d]", "y = matmul(a, b)", rows, "y", 1e-5},
    {"Attention", "x: f32[d, n, 48]",
     "h = transpose(reshape(x, [d, n, 3, 16]), [0, 2, 1, 3])\n p = softmax(matmul(h, h, transpose_y=true) / 16)\n"
     "y = reshape(transpose(matmul(p, h), [0, 2, 1, 3]), [d, n, 48])", grid({1, 15, 16, 35}, {1, 3})},
};
// clang-format on

class Kernels : public ::testing::TestWithParam<Case> {};

TEST_P(Kernels, MatchTheInterpreter) {
  const Case& test = GetParam();
  expect_matches_interpreter(primitives_of(test.inputs, test.body, test.outputs), test.sizes, test.tolerance);
}

TEST(Gather, ChecksIndicesThatAreComputed) {
  const Compiled compiled(primitives_of("table: f32[7], a: i64[2]", "y = gather(table, a * 4)"));
  const auto indices = [](int64_t last) {
    return Array::of(DType::i64, {2}, {{Scalar::integer(0), Scalar::integer(last)}});
  };
  EXPECT_NO_THROW(compiled(Array(DType::f32, {7}), indices(1)));
  EXPECT_THROW(compiled(Array(DType::f32, {7}), indices(2)), Error);
}

TEST(Halves, RoundAtEveryExplicitCast) {
  const Compiled compiled(
      primitives_of("a: f16[n]", "y = cast(cast(a * a, f32), f16) / a\n z = cast(a * a, f16) / a", "y, z"));
  for (const Array& result : compiled.run({Array::of(DType::f16, {1}, {{Scalar::real(300)}})})) {
    EXPECT_EQ(result.at(0), Scalar::highest(DType::f16));
  }
}

TEST(Threads, DoNotChangeABitOfTheResult) {
  const Graph graph = primitives_of(
      "a: f32[n, d]", "s = sum(a)\n c = softmax(a, axis=0)\n p = matmul(a, a, transpose_y=true)", "s, c, p");
  const Compiled compiled(graph);
  const std::vector<Array> inputs = random_inputs(graph, {{"n", 300}, {"d", 700}});
  EXPECT_TRUE(compiled.run(inputs, {.threads = 1}) == compiled.run(inputs, {.threads = 2}));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Kernels, ::testing::ValuesIn(cases),
                         [](const auto& test) { return test.param.name; });

TEST(FetchingDownColumns, KeepsResultsAndBounds) {
  const Graph graph = primitives_of("a: f32[n, d], h: f16[n, 100], b: f32[d]",
                                    "y = softmax(a + b, axis=0)\n z = max(h, axis=[0])", "y, z");
  expect_matches_interpreter(graph, grid({128, 131}, {128, 300}), 2e-6, {}, {.prefetch = 1});
}

TEST(FetchingDownColumns, TakesStridesThatAreProductsOfOpenDims) {
  expect_matches_interpreter(primitives_of("a: f32[n, d, k]", "y = sum(a, axis=[0])"), grid({131}, {3}, {50}),
                             1e-5, {}, {.prefetch = 1});
  expect_matches_interpreter(primitives_of("a: f32[n, d], b: f32[k, d]", "y = softmax(a + b, axis=0)"),
                             grid({131}, {150}, {1, 131}), 2e-6, {}, {.prefetch = 1});
}

TEST(Streaming, TakesStridesThatAreProductsOfOpenDims) {
  expect_matches_interpreter(primitives_of("a: f32[n, d, k]", "y = layer_norm(a, begin_norm_axis=1)"),
                             grid({70}, {4}, {128, 131}), 2e-6, {}, {.stream = 1});
  expect_matches_interpreter(primitives_of("a: f32[n, d], b: f32[k, d]", "y = softmax(a + b)"),
                             grid({70}, {517}, {1, 70}), 2e-6, {}, {.stream = 1});
}

TEST(Streaming, KeepsResultsAndBoundsAtEveryAlignment) {
  const Graph maps = primitives_of("a: f32[n, d], h: f16[n, d], b: f32[d]", R"(
    w = silu(a + b)
    x = h * h
    y = stack([a, -a], axis=-1)
    z = concat([a, a * a, slice(a, [1], [0], [1])], axis=1))",
                                   "w, x, y, z");
  expect_matches_interpreter(maps, grid({1, 3}, {40, 512, 517, 1028, 1031}), 2e-6, {}, {.stream = 1});
  const Graph norms =
      primitives_of("a: f32[n, d], b: f32[n, d]", "z = a + b\n y = rms_norm(z)\n x = softmax(b)", "x, y, z");
  expect_matches_interpreter(norms, grid({1, 300}, {512, 517}), 2e-6, {}, {.stream = 1});
}

TEST(Offsets, ReachEveryPieceOfALongConcat) {
  std::string inputs = "x0: f32[n, 3]";
  std::string pieces = "x0";
  DimValues dims = {{"n", 5}};
  for (int i = 1; i < 40; ++i) {
    inputs += fmt::format(", x{0}: f32[n{0}, 3]", i);
    pieces += fmt::format(", slice(x{}, [0], [-2], [0], [-1])", i);
    dims[fmt::format("n{}", i)] = i * 5 % 9;
  }
  expect_matches_interpreter(primitives_of(inputs, "y = concat([" + pieces + "])"), {dims}, 0);
}

TEST(Limits, AKernelRunsOverMorePointsThanATensorMayHave) {
  // Each row reads the same 2^16 bytes. As a tensor, a * b would have 2^31 + 2^22 elements.
  const int64_t count = 32832;
  const Compiled model("func f(a: u8[n, 1], b: u8[1, d]) -> (y) { y = max(a * b, axis=[1]) }");
  Array a(DType::u8, {count, 1});
  for (int64_t i = 0; i < count; ++i) a.set(i, Scalar::integer(i % 100));
  Array b(DType::u8, {1, 65536});
  b.set(65535, Scalar::integer(2));
  const Array y = model(a, b);
  for (int64_t i = 0; i < count; ++i) ASSERT_EQ(y.at(i).as_integer(), i % 100 * 2) << i;
}

TEST(Limits, NoVersionIndexesScratchBeyondThem) {
  const Plan plan = plan_of("a: f32[1000000, 1], b: f32[1, 1000000]", "y = sum(a * b + a, axis=[0])");
  for (const Variant& variant : {variant_named("avx512"), variant_named("neon")})
    EXPECT_LT(scratch_bytes(plan.kernels.at(0), variant, {}).range().high, 1000000);
}

TEST(Knobs, EveryPermittedValueKeepsResultsAndBounds) {
  const Graph graph = primitives_of("x: f32[n, 300], w: f32[300, m]", R"(
    a = matmul(x, w)
    b = matmul(x, cast(reshape(prim.iota(21000), [300, 70]), f32) / 21000)
    c = softmax(x)
    d = w * 3)",
                                    "a, b, c, d");
  for (size_t rank = 0; rank < knob_table[0].values.size(); ++rank) {
    Knobs knobs;
    for (const KnobInfo& knob : knob_table)
      knobs.*knob.member = knob.permitted()[rank % knob.permitted().size()];
    SCOPED_TRACE(rank);
    expect_matches_interpreter(graph, {{{"n", 1}, {"m", 5}}, {{"n", 19}, {"m", 67}}}, 1e-4, {}, knobs);
  }
}

}  // namespace
}  // namespace primfuse
