// Whole programs on each machine that this one can stand in for.

#include <limits>

#include "aot/run/harness.h"
#include "decomp/ops.h"
#include "ir/prim.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/support/arrays.h"
#include "tests/support/programs.h"

namespace primfuse {
namespace {

/// One way to run a library, and the variant that it must choose.
struct Runner {
  Command command;
  const Variant& variant;
};

struct Platform {
  std::string name;
  Target target;
  std::vector<Runner> runners;
};

const Platform platforms[] = {
    {"Aarch64",
     Target::aarch64,
     {{{"qemu-aarch64", "-cpu", "cortex-a53"}, variant_named("neon")},
      {{"qemu-aarch64", "-cpu", "cortex-a76"}, variant_named("neon82")}}},
    {"X86",
     Target::x86_64,
     {{{"qemu-x86_64", "-cpu", "Nehalem"}, variant_named("sse41")},
      {{"qemu-x86_64", "-cpu", "Haswell"}, variant_named("avx2")},
      {{BOCHS, "alderlake"}, variant_named("avxvnni")},
      {{BOCHS, "skylake"}, variant_named("avx512")},
      {{BOCHS, "cascadelake"}, variant_named("avx512vnni")}}},
    {"Wasm", Target::wasm32, {{{"node", RUN_WASI}, variant_named("simd128")}}},
    {"GpuSchedules", Target::cuda, {{{"env", "LD_LIBRARY_PATH=" FAKE_CUDA_FOLDER}, variant_named("cuda")}}},
};

class Platforms : public testing::TestWithParam<Platform> {
 protected:
  void SetUp() override {
    options_.target = GetParam().target;
    options_.cc = default_c_compiler(options_.target);
    if (!has_program(options_.cc[0]) || !has_program(GetParam().runners[0].command[0])) {
      GTEST_SKIP() << "needs the target's C compiler and runner";
    }
  }

  /// The outputs from each runner.
  std::vector<std::vector<Array>> run(const Graph& graph, const std::vector<Array>& inputs) {
    const Library library = compile(graph, options_);
    std::vector<std::vector<Array>> results;
    for (const auto& [command, variant] : GetParam().runners) {
      options_.runner = command;
      const Harness harness(library, options_, inputs);
      EXPECT_EQ(harness.variant(), variant);
      results.push_back(harness.outputs());
    }
    return results;
  }

  void expect_right(const Graph& graph, const DimValues& dims, double tolerance) {
    const std::vector<Array> inputs = random_inputs(graph, dims);
    const std::vector<Array> expected = interpret(graph, inputs, dims);
    for (const std::vector<Array>& outputs : run(graph, inputs)) {
      for (size_t i = 0; i < expected.size(); ++i) {
        SCOPED_TRACE(graph.outputs()[i].name);
        expect_close(expected[i], outputs[i].bytes().data(), is_half(expected[i].dtype()) ? 2e-3 : tolerance);
      }
    }
  }

 private:
  CompileOptions options_ = test_options();
};

TEST_P(Platforms, RunStencilsScansAndSorts) {
  expect_right(primitives_of("x: f32[n, d], w: f64[d]", R"(
    p = pad(x * x, [1, 1, 1, 1])
    h = p[:, :-2] + p[:, 1:-1] + p[:, 2:]
    a = h[:-2] + h[1:-1] + h[2:]
    b = cumsum(x, axis=1)
    c = argsort(x)
    e = erfc(w) + log(w * w) + atan2(w, sin(w)))",
                             "a, b, c, e"),
               {{"n", 21}, {"d", 75}}, 1e-5);
}

TEST_P(Platforms, FindTheDimsThatTheHostFinds) {
  const Graph graph = primitives_of("x: f32[n, 4], k: i64[]", R"(
    a = x[x[:, 0] > 0]
    b = nms(concat([x[:, :2], x[:, :2] + abs(x[:, 2:])], 1), 0.25)
    c = if x[0, 0] > x[0, 1] { yield x[:k, 0] } else { yield x[1] }
    go, d, e = for i in n with go = k > 0, all = x[0] while go { yield i < k, concat([all, x[:i, 0]]), x[i] }
    f = randint([dim(k)], 0, 1000) + randint([], 0, 9))",
                                    "a, b, c, d, e, f");
  const std::vector<Array> inputs = {uniform({70, 4}, -1, 1), array_of(DType::i64, {}, {3})};
  const std::vector<Array> expected = Compiled(graph).run(inputs);
  for (const std::vector<Array>& outputs : run(graph, inputs)) EXPECT_EQ(outputs, expected);
}

TEST_P(Platforms, RunTheCoreRules) {
  expect_right(primitives_of("x: f32[n, 72], g: f32[72], h: f16[n, 72], p: i8[n, 150], q: u8[n, 150]", R"(
    a = rsqrt(abs(x) + 1) + silu(x) + gelu(x) + add_n([x, x, relu(x)])
    b = softmax(x)
    c = layer_norm(h)
    d = stack([x * g, x], axis=-1)
    e = mean(x, axis=[0])
    f = sum(cast(p, i32) * cast(p, i32), axis=[1])
    u = sum(cast(q, i32) * cast(q, i32), axis=[1]))",
                             "a, b, c, d, e, f, u"),
               {{"n", 37}}, 4e-6);
}

TEST_P(Platforms, KeepSpecialValues) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> values = {std::nan(""), infinity, -infinity, 0.0,  -0.0, 1e-41, -1e-41, 1,
                                      -2.5,         65520,    3e38,      -3e9, 88.5, -104,  6e-8,   0.5};
  const Graph graph = primitives_of("x: f32[16]", R"(
    a = stack([relu(x), maximum(1.0, x), minimum(x, 1.0), exp(x), log(x), tanh(x), erf(x)])
    b = stack([rsqrt(x), sqrt(x), 1 / -x, 1 / floor(x), 1 / ceil(x), x - x, cast(less_equal(x, x), f32)])
    c = max(reshape(x, [4, 4]), axis=[1])
    h = cast(x, f16)
    w = cast(cast(x, bf16), f64) + cast(h, f64)
    i = cast(x, i32))",
                                    "a, b, c, h, w, i");
  const std::vector<Array> inputs = {array_of(DType::f32, {16}, values)};
  const std::vector<Array> expected = interpret(graph, inputs, {});
  for (const std::vector<Array>& outputs : run(graph, inputs)) {
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_THAT(outputs[i], IsClose(expected[i], {i < 2 ? 5e-7 : 0, i == 0 ? 2e-38 : 0}))
          << graph.outputs()[i].name;
  }
}

TEST_P(Platforms, RunATransformerBlock) {
  expect_right(primitives_of("x: f32[n, 32]", R"(
    w = reshape(sin(cast(arange(0, 1024), f32)), [32, 32]) / 4
    h = transpose(reshape(matmul(x, w), [n, 2, 16]), [1, 0, 2])
    p = softmax(matmul(h, h, transpose_y=true) / 4)
    r = layer_norm(x + reshape(transpose(matmul(p, h), [1, 0, 2]), [n, 32]))
    y = r + matmul(gelu(matmul(r, w)), w))"),
               {{"n", 21}}, 2e-5);
}

TEST_P(Platforms, RunAConvolutionalNetwork) {
  Graph graph;
  const auto layer = [&](Tensor x, const Ints& shape, int64_t stride, int64_t groups) {
    const int64_t taps = shape[2];
    const Shape padding(2, taps / 2);
    return relu(conv(x, prim::constant(graph, uniform(shape, -0.4, 0.4)), {},
                     {{taps, taps}, {stride, stride}, {1, 1}, {padding, padding}}, groups));
  };
  const Tensor stem = layer(graph.input("x", {DType::f32, {graph.dim("n"), 3, 10, 10}}), {8, 3, 3, 3}, 1, 1);
  graph.output("y", mean(layer(layer(stem, {8, 1, 3, 3}, 2, 8), {27, 8, 1, 1}, 1, 1), {2, 3}));
  expect_right(graph, {{"n", 2}}, 1e-5);
}

INSTANTIATE_TEST_SUITE_P(, Platforms, testing::ValuesIn(platforms),
                         [](const auto& test) { return test.param.name; });

class Cpus : public Platforms {};

// Only passes make such dots. integer_dots_test.py has those of bytes.
TEST_P(Cpus, MultiplyI16ExactlyAndWrap) {
  constexpr int64_t rows = 13, depth = 67, columns = 71;
  // The first row or column is all -32768, and the second all 32767.
  const auto matrix = [](int64_t height, int64_t width, bool by_rows) {
    std::vector<double> values;
    for (int64_t i = 0; i < height * width; ++i) {
      const int64_t line = by_rows ? i / width : i % width;
      values.push_back(line == 0 ? INT16_MIN : line == 1 ? INT16_MAX : i * 7919 % 65536 + INT16_MIN);
    }
    return array_of(DType::i16, {height, width}, values);
  };
  const Array a = matrix(rows, depth, true), b = matrix(depth, columns, false);
  std::vector<double> sums;
  for (int64_t i = 0; i < rows * columns; ++i) {
    int64_t sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += a.at(i / columns * depth + k).as_integer() * b.at(k * columns + i % columns).as_integer();
    sums.push_back(static_cast<int32_t>(sum));
  }

  Graph graph;
  const Dot dot{0, 1, DType::i32};
  const Tensor many = graph.input("a", {DType::i16, {rows, depth}});
  const Tensor one = graph.input("row", {DType::i16, {1, depth}});
  graph.output("ab", prim::append(dot, {many, graph.input("b", {DType::i16, {depth, columns}})}));
  graph.output("aw", prim::append(dot, {many, prim::constant(graph, b)}));
  graph.output("rw", prim::append(dot, {one, prim::constant(graph, b)}));
  for (const std::vector<Array>& outputs : run(graph, {a, matrix(1, depth, true), b})) {
    for (const Array& output : outputs) {
      const std::vector<double> first(sums.begin(), sums.begin() + output.size());
      EXPECT_EQ(output, array_of(DType::i32, output.shape(), first));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Cpus, testing::Values(platforms[0], platforms[1], platforms[2]),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace primfuse
