// Convolution and pooling as compiled kernels, with height and width open.

#include <gmock/gmock.h>

#include <cmath>

#include "decomp/decompose.h"
#include "decomp/ops.h"
#include "frontends/text/text.h"
#include "ir/prim.h"
#include "passes/fusion/dot_axes.h"
#include "passes/rewrites/simplify.h"
#include "schedules/cpu/tiling.h"
#include "tests/schedules/interpret.h"
#include "tests/schedules/kernel_check.h"
#include "tests/schedules/spatial.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

TEST_F(Spatial, AGroupedConvolutionIsItsDefinition) {
  const Tensor x = image(4);
  const Tensor w = weights({6, 2, 3, 3});
  graph.output("y", conv(x, w, {}, square(3, 2, 1, 2), 2));
  const DimValues dims = {{"n", 1}, {"h", 7}, {"w", 9}};
  const Array input = random_inputs(graph, dims)[0];
  const Array y = interpret(graph, {input}, dims)[0];
  ASSERT_EQ(y.shape(), (Ints{1, 6, 3, 4}));
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t output = i / 12;
    double sum = 0;
    for (int64_t tap = 0; tap < 18; ++tap) {
      const int64_t row = i / 4 % 3 * 2 + tap / 3 % 3 * 2 - 1;
      const int64_t column = i % 4 * 2 + tap % 3 * 2 - 1;
      if (row < 0 || row >= 7 || column < 0 || column >= 9) continue;
      const int64_t channel = output / 3 * 2 + tap / 9;
      sum += input.at((channel * 7 + row) * 9 + column).as_real() *
             w.producer_as<Constant>()->value.at(output * 18 + tap).as_real();
    }
    EXPECT_NEAR(y.at(i).as_real(), sum, 1e-6) << i;
  }
}

TEST_F(Spatial, StridedConvolution) {
  expect_right(relu(conv(image(3), weights({20, 3, 3, 3}), weights({20}), square(3, 2, 1), 1)));
}
TEST_F(Spatial, GroupedConvolution) {
  expect_right(conv(image(4), weights({6, 2, 3, 3}), {}, square(3, 1, 1, 2), 2));
}
TEST_F(Spatial, DepthwiseConvolution) {
  expect_right(conv(image(19), weights({19, 1, 3, 3}), weights({19}), square(3, 1, 1), 19));
}
TEST_F(Spatial, ADepthwiseSweepTakesWholeCacheLines) {
  expect_right(conv(image(136), weights({136, 1, 3, 3}), {}, square(3, 2, 1), 136));
  int sweeps = 0;
  for (const Kernel& kernel : make_plan(graph).kernels) {
    for (const char* variant : {"avx2", "avx512"}) {
      const auto tiling = std::get<MapTiling>(plan_versions(kernel, variant_named(variant))[0].tiling);
      sweeps += tiling.swept && tiling.lanes == 16;
    }
  }
  EXPECT_EQ(sweeps, 2);
}
TEST_F(Spatial, ColumnsThatEndWithinAPanel) {
  const Tensor deep = conv(image(60), weights({67, 60, 3, 3}), weights({67}), square(3, 2, 1), 1);
  const Tensor narrow = conv(relu(deep), weights({5, 67, 1, 1}), weights({5}), square(1, 1, 0), 1);
  expect_right(conv(narrow, weights({21, 5, 1, 1}), weights({21}), square(1, 1, 0), 1));
}
TEST_F(Spatial, TransposedConvolution) {
  expect_right(conv_transpose(image(4), weights({4, 3, 3, 3}), {}, square(3, 2, 1), 2));
}

TEST_F(Spatial, ATransposedConvolutionIsItsDefinition) {
  const Tensor x = image(4);
  const Tensor w = weights({4, 3, 3, 2});
  graph.output("y", conv_transpose(x, w, {}, {{3, 2}, {2, 3}, {1, 2}, {{1, 0}, {0, -2}}}, 2));
  const DimValues dims = {{"n", 1}, {"h", 3}, {"w", 2}};
  const Array input = random_inputs(graph, dims)[0];
  const Array y = interpret(graph, {input}, dims)[0];
  ASSERT_EQ(y.shape(), (Ints{1, 6, 6, 8}));
  std::vector<double> sums(y.size());
  for (int64_t i = 0; i < input.size(); ++i) {
    const int64_t channel = i / 6;
    for (int64_t tap = 0; tap < 18; ++tap) {
      const int64_t row = i / 2 % 3 * 2 + tap / 2 % 3 - 1;
      if (row < 0) continue;
      sums[((channel / 2 * 3 + tap / 6) * 6 + row) * 8 + i % 2 * 3 + tap % 2 * 2] +=
          input.at(i).as_real() * w.producer_as<Constant>()->value.at(channel * 18 + tap).as_real();
    }
  }
  for (int64_t i = 0; i < y.size(); ++i) EXPECT_NEAR(y.at(i).as_real(), sums[i], 1e-6) << i;
}

TEST_F(Spatial, ATransposedConvolutionSpendsNoWorkOnZeros) {
  graph.output("y", conv_transpose(image(16), weights({16, 16, 2, 2}), {}, square(2, 2, 0), 1));
  const Plan plan = make_plan(graph);
  const auto dot = std::ranges::find(plan.kernels, KernelKind::dot, &Kernel::kind);
  EXPECT_EQ(dot->extent_of(dot->reduced_axes()), 16) << to_text(plan);
}

TEST_F(Spatial, ATransposedConvolutionKeepsAnInfinityWithinItsReach) {
  const Tensor x = graph.input("x", {DType::f32, {1, 1, 3}});
  graph.output("y",
               conv_transpose(x, full(graph, {1, 1, 3}, 1, DType::f32), {}, {{3}, {2}, {1}, {{0}, {0}}}, 1));
  const Array input =
      Array::of(DType::f32, {1, 1, 3}, {{Scalar::real(1), Scalar::highest(DType::f32), Scalar::real(2)}});
  const Array y = interpret(graph, {input}, {})[0];
  for (int64_t i = 0; i < y.size(); ++i) EXPECT_EQ(std::isfinite(y.at(i).as_real()), i < 2 || i > 4) << i;
}

TEST_F(Spatial, AStridedAndDilatedTransposedConvolutionIsItsDefinitionAtAnInfinity) {
  const Tensor x = graph.input("x", {DType::f32, {1, 1, 3}});
  const Tensor w = weights({1, 1, 5}) + 1;
  const Array input =
      Array::of(DType::f32, {1, 1, 3}, {{Scalar::real(1), Scalar::highest(DType::f32), Scalar::real(2)}});
  const std::vector<std::pair<int, int>> steps = {{2, 2}, {2, 3}, {3, 2}, {4, 6}, {7, 2}};
  for (const auto& [stride, dilation] : steps)
    graph.output(fmt::format("y{}{}", stride, dilation),
                 conv_transpose(x, w, {}, {{5}, {stride}, {dilation}, {{1}, {-2}}}, 1));
  graph.output("w", w);
  const std::vector<Array> ys = interpret(graph, {input}, {});
  for (auto y = ys.begin(); const auto& [stride, dilation] : steps) {
    std::vector<double> sums(2 * stride + 4 * dilation + 3);
    for (int i = 0; i < 15; ++i)
      sums[i / 5 * stride + i % 5 * dilation] += input.at(i / 5).as_real() * ys.back().at(i % 5).as_real();
    ASSERT_EQ(y->size(), std::ssize(sums) - 1);
    for (int64_t i = 0; i < y->size(); ++i)
      EXPECT_THAT(y->at(i).as_real(), testing::DoubleNear(sums[i + 1], 1e-6)) << stride << dilation;
    ++y;
  }
}

TEST_F(Spatial, TheLinesOfADeepConvolutionShareTheirTiles) {
  const Tensor y = conv(relu(image(30)), weights({20, 30, 3, 3}), weights({20}), square(3, 2, 1), 1);
  expect_right(channels_last(y));
  const Kernel kernel = make_plan(graph).kernels.back();
  for (const char* variant : {"avx512", "avx2", "neon"})
    EXPECT_EQ(std::get<DotTiling>(plan_versions(kernel, variant_named(variant)).at(0).tiling).joined.size(),
              3U);
}

TEST_F(Spatial, AWideConvolutionReadsItsImageWithTheChannelsLast) {
  expect_right(conv(exp(image(16)), weights({5, 16, 3, 3}), {}, square(3, 1, 1), 1));
  const Kernel dot = make_plan(graph).kernels.back();
  const Affine& address = dot.steps[dot_axes(dot).a].as<step::Load>()->address;
  EXPECT_EQ(address.strides[*dot_axes(dot).row], 16) << to_text(dot);
}

TEST_F(Spatial, AResizeBetweenConvolutionsKeepsTheChannelsLast) {
  const Tensor small = conv(image(5), weights({7, 5, 1, 1}), {}, square(1, 1, 0), 1);
  const Tensor large = resize(small, {2, 3}, Shape{2 * small.dim(2), 2 * small.dim(3)}, std::nullopt,
                              "linear", "half_pixel", "floor", 0, false, false, "stretch", {}, 0);
  expect_right(conv(large, weights({6, 7, 3, 3}), {}, square(3, 1, 1), 1));
  int gathers = 0;
  for (const Kernel& kernel : make_plan(graph).kernels) {
    for (const Step& step : kernel.steps) {
      const auto* gather = step.as<step::Gather>();
      if (!gather) continue;
      ++gathers;
      EXPECT_EQ(gather->address.strides[kernel.kept_axes().back()], 1) << to_text(kernel);
    }
  }
  EXPECT_EQ(gathers, 4);
}

TEST_F(Spatial, AMapThatReadsChannelsLastTakesItsVectorsAlongThem) {
  const Tensor x = graph.input("x", {DType::f32, {1, 20, 20, 32}});
  graph.output("y", max_pool(channels_first(x), square(3, 1, 0)));
  const Kernel kernel = make_plan(graph).kernels.at(0);
  const auto tiling = std::get<MapTiling>(plan_versions(kernel, variant_named("avx2")).at(0).tiling);
  EXPECT_EQ(kernel.axes[*tiling.axis].extent, 32);
  const auto wide = std::get<MapTiling>(plan_versions(kernel, variant_named("avx512")).at(0).tiling);
  EXPECT_EQ(wide.transposed, kernel.kept_axes().back()) << "each lane fills a run of its row";
  EXPECT_EQ(wide.lanes, 8) << "more rows would not fit one set of the cache";
  expect_matches_interpreter(graph, {{}}, 0);
}

TEST_F(Spatial, DepthwiseTapsAreUnrolledIntoAMap) {
  const Tensor y = conv(image(16), weights({32, 1, 5, 5}), weights({32}), square(5, 2, 2), 16);
  expect_right(max_pool(relu(y), square(2, 1, 0)));
  for (const Kernel& kernel : make_plan(graph).kernels)
    EXPECT_EQ(kernel.kind(), KernelKind::map) << to_text(kernel);
}

TEST_F(Spatial, PoolsWithAnOverhangingWindow) {
  Windows windows = square(3, 2, 1);
  windows.ceil_mode = true;
  const Tensor x = image(9);
  graph.output("where", max_pool_indices(x, windows, true));
  expect_right(max_pool(x, windows) + average_pool(x, windows, false));
}

/// The pixels along one axis that a window's taps meet, and how many taps an average counts.
std::pair<Ints, int64_t> taps_of(const Windows& windows, int axis, int64_t window, int64_t extent,
                                 bool counts_padding) {
  Ints pixels;
  int64_t counted = 0;
  for (int64_t tap = 0; tap < windows.size[axis]; ++tap) {
    const int64_t at = window * windows.stride[axis] + tap * windows.dilation[axis] -
                       *windows.padding.before[axis].constant();
    if (at >= 0 && at < extent) pixels.push_back(at);
    counted += at < extent + *windows.padding.after[axis].constant() ? 1 : 0;
  }
  return {pixels, counts_padding ? counted : std::ssize(pixels)};
}

TEST_F(Spatial, PoolsWiderThanTheirImageAreTheirDefinitionsAndPadNothing) {
  const Windows windows{{40000, 1001}, {39998, 3}, {1, 2}, {{39997, 1997}, {39999, 4}}, true};
  const Tensor x = image(1);
  graph.output("max", max_pool(x, windows));
  graph.output("where", max_pool_indices(x, windows, false));
  graph.output("mean", average_pool(x, windows, false));
  graph.output("padded_mean", average_pool(x, windows, true));
  const DimValues dims = {{"n", 1}, {"h", 6}, {"w", 19}};
  const Array input = random_inputs(graph, dims)[0];
  const std::vector<Array> y = interpret(graph, {input}, dims);
  ASSERT_EQ(y[0].shape(), (Ints{1, 1, 2, 8}));
  for (int64_t i = 0; i < y[0].size(); ++i) {
    for (const bool counts_padding : {false, true}) {
      const auto [rows, down] = taps_of(windows, 0, i / 8, 6, counts_padding);
      const auto [columns, across] = taps_of(windows, 1, i % 8, 19, counts_padding);
      double sum = 0;
      int64_t best = rows.at(0) * 19 + columns.at(0);
      for (const int64_t row : rows) {
        for (const int64_t column : columns) {
          sum += input.at(row * 19 + column).as_real();
          if (input.at(row * 19 + column).as_real() > input.at(best).as_real()) best = row * 19 + column;
        }
      }
      EXPECT_EQ(y[0].at(i), input.at(best));
      EXPECT_EQ(y[1].at(i).as_integer(), best);
      EXPECT_NEAR(y[counts_padding ? 3 : 2].at(i).as_real() * static_cast<double>(down * across), sum, 1e-4);
    }
  }
  for (const auto& [bytes, most, is_late] : make_plan(graph).slots) EXPECT_LT(evaluate(bytes, dims), 4096);
  expect_matches_interpreter(graph, {dims}, 1e-5);
}

TEST_F(Spatial, AResponseNormWiderThanItsChannelsSumsThemAll) {
  const Tensor x = image(3);
  const int64_t size = 2000000001;
  graph.output("y", local_response_norm(x, {.size = size, .alpha = size, .beta = 1, .bias = 1}));
  graph.output("expected", x / (1 + sum(x * x, {1}, keep_dims)));
  const DimValues dims = {{"n", 1}, {"h", 2}, {"w", 5}};
  const std::vector<Array> y = interpret(graph, random_inputs(graph, dims), dims);
  expect_close(y[1], y[0].bytes().data(), 1e-6);
}

TEST_F(Spatial, Borders) {
  const Tensor x = image(2);
  const Padding padding{{0, 0, 7, -1}, {0, 1, 2, 3}};
  expect_right(pad(x, padding, 0.5) + pad(x, padding, Border::reflect) * pad(x, padding, Border::wrap));
}

TEST_F(Spatial, AChainKeepsItsChannelsLastAndFusesItsActivations) {
  Tensor x = image(16);
  for (int layer = 0; layer < 3; ++layer)
    x = relu(conv(x, weights({16, 16, 3, 3}), weights({16}), square(3, 1, 1), 1));
  graph.output("y", x);
  const Plan plan = make_plan(graph);
  int dots = 0;
  int copies = 0;
  for (const Launch& launch : plan.launches) {
    const Kernel& kernel = plan.kernels[launch.kernel];
    const bool fills_a_border = kernel.buffers.size() == 1;
    if (!fills_a_border) ++(kernel.kind() == KernelKind::dot ? dots : copies);
  }
  EXPECT_EQ(dots, 3) << to_text(plan);
  EXPECT_EQ(copies, 1) << "only the input is transposed\n" << to_text(plan);
}

TEST_F(Spatial, WindowsAndPadsPrintAndReadBack) {
  graph.output("y", max_pool(image(2), square(3, 2, 1)));
  const Program read = parse_text(print_text(graph), "pool.pf");
  const DimValues dims = {{"n", 1}, {"h", 4}, {"w", 7}};
  const std::vector<Array> inputs = random_inputs(graph, dims);
  EXPECT_TRUE(interpret(decompose(read.graph, read.rules), inputs, dims) == interpret(graph, inputs, dims));
}

TEST_F(Spatial, AWindowThatCannotFitIsAnError) {
  const Tensor x = graph.input("x", {DType::f32, {1, 1, 2, 2}});
  EXPECT_THAT([&] { max_pool(x, square(3, 1, 0)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("does not fit")));
}

}  // namespace
}  // namespace primfuse
