// A map kernel and a row kernel through one of Halide's autoschedulers.
#include <cmath>
#include <numeric>

#include "frontends/text/text.h"
#include "ir/prim.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

constexpr int rows = 67;
constexpr int cols = 133;
constexpr Tolerance tolerance = {.relative = 1e-5};

Array silu_f64(const Array& x) {
  return map_f64(x, [](double v) { return v / (1 + std::exp(-v)); });
}

Array softmax_f64(const Array& x) {
  std::vector<double> e = values_of(map_f64(x, [](double v) { return std::exp(v); }));
  std::vector<double> sums(rows);
  for (size_t i = 0; i < e.size(); ++i) sums[i / cols] += e[i];
  for (size_t i = 0; i < e.size(); ++i) e[i] /= sums[i / cols];
  return array_of(DType::f64, x.shape(), e);
}

struct KernelCase {
  std::string op;
  Array (*reference)(const Array&);
};

class Autoscheduled : public testing::TestWithParam<KernelCase> {
 protected:
  Program program(const Bindings& bindings = {}) const {
    return parse_text(fmt::format("func f(x: f32[rows, cols]) -> (y) {{\n y = {}(x)\n}}", GetParam().op),
                      "f.pf", bindings);
  }

  const Array x = uniform({rows, cols}, -8, 8);
  const Array expected = GetParam().reference(x);
  CompileOptions options = test_options();
};

TEST_P(Autoscheduled, RunsUnderAdams2019) {
  options.scheduler = Scheduler::adams2019;
  const Compiled model(program({.dims = {{"rows", {rows, rows}}, {"cols", {cols, cols}}}}), options);
  EXPECT_THAT(model(x), IsClose(expected, tolerance));
}

TEST_P(Autoscheduled, GetsOurScheduleIfAnAutoschedulerRunsOutOfTime) {
  std::string warning;
  options.name = "hurried";  // So that no other test leaves the finished schedule in the cache.
  options.scheduler = Scheduler::adams2019;
  options.autoscheduler_time_limit = {};
  options.warn = [&](const std::string& text) { warning = text; };
  EXPECT_THAT(Compiled(program(), options)(x), IsClose(expected, tolerance));
  EXPECT_THAT(warning, testing::EndsWith("gets the auto schedule, because adams2019 ran out of time"));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Autoscheduled,
                         testing::Values(KernelCase{"silu", silu_f64}, KernelCase{"softmax", softmax_f64}),
                         [](const auto& test) { return test.param.op; });

TEST(Autoschedulers, TakeStencils) {
  const Program program = parse_text(R"(func f(x: f32[40, 70]) -> (y) {
    p = pad(x * x, [1, 1, 1, 1])
    a = p[:, :-2] + p[:, 2:]
    y = a[:-2] + a[2:]
  })",
                                     "f.pf");
  const Array x = uniform({40, 70}, -1, 1), expected = Compiled(program)(x);
  CompileOptions options = test_options();
  for (const Scheduler scheduler : {Scheduler::adams2019, Scheduler::mullapudi2016}) {
    options.scheduler = scheduler;
    EXPECT_EQ(Compiled(program, options)(x), expected);
  }
}

TEST(Mullapudi2016, SchedulesDotsOfPackedWords) {
  Graph graph;
  const Tensor weights = prim::constant(graph, uniform({256, 70}, -1, 1));
  graph.output("y", prim::dot(graph.input("x", {DType::f32, {9, 256}}), weights, 0, 1));
  const Array x = uniform({9, 256}, -1, 1);
  for (const WeightFormat format : {WeightFormat::int8, WeightFormat::int4}) {
    CompileOptions options = test_options();
    options.quantize.format = format;
    const Array ours = Compiled(graph, options)(x);
    options.scheduler = Scheduler::mullapudi2016;
    EXPECT_THAT(Compiled(graph, options)(x), IsClose(ours, {.absolute = 1e-4}));
  }
}

TEST(Adams2019, SchedulesSumsWhoseLastBlockIsShort) {
  for (const auto& [extent, length] : {std::pair{"768", 768}, {"1031", 1031}, {"cols", 1500}}) {
    CompileOptions options = test_options();
    options.scheduler = Scheduler::adams2019;
    if (std::string_view(extent) == "cols") options.hints = {{"cols", length}};
    const Program program = parse_text(
        fmt::format("func f(x: f32[64, {}]) -> (y) {{ y = x - mean(x, -1, true) }}", extent), "f.pf");
    const Array x = uniform({64, length}, 0, 1);
    std::vector<double> centered = values_of(x);
    for (auto row = centered.begin(); row != centered.end(); row += length) {
      const double mean = std::reduce(row, row + length) / length;
      for (double& value : std::ranges::subrange(row, row + length)) value -= mean;
    }
    EXPECT_THAT(Compiled(program, options)(x),
                IsClose(array_of(DType::f64, x.shape(), centered), {.absolute = 1e-5}));
  }
}

}  // namespace
}  // namespace primfuse
