// The forms that `quantize` makes. tests/product/quantize_test.py checks the results of whole libraries.
#include "passes/quantize/quantize.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "ir/evaluate.h"
#include "ir/regions.h"
#include "passes/quantize/codes.h"
#include "tests/passes/plan_of.h"

namespace primfuse {
namespace {

using enum WeightFormat;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

Array random_weight(const Ints& shape, DType dtype = DType::f32) {
  Array weight(dtype, shape);
  std::mt19937 random(weight.size());
  std::normal_distribution<double> normal;
  for (int64_t i = 0; i < weight.size(); ++i) weight.set(i, Scalar::real(normal(random)));
  return weight;
}

/// Of a func whose input `w` is this constant.
Quantized quantized(std::string_view inputs, const Array& w, std::string_view body, WeightFormat format,
                    const std::vector<std::string>& keep_wide = {}) {
  const Program program =
      parse_text(fmt::format("func f({}, w: {}) -> (y) {{\n{}\n}}", inputs, w.type(), body), "test.pf",
                 {.constants = {{"w", w}}});
  return quantize(decompose(program.graph, program.rules), {format, keep_wide}, describe(portable_target));
}

/// The types of the nodes that `wanted` picks, also within regions.
std::vector<std::string> types_of(const Graph& graph, const std::function<bool(const Node&)>& wanted) {
  std::vector<std::string> types;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (wanted(graph[id])) types.push_back(to_text(graph[id].type));
    for (const Graph* region : regions_of(graph[id].op))
      types = concatenated(types, types_of(*region, wanted));
  }
  return types;
}

std::vector<std::string> constants_of(const Quantized& model) {
  return types_of(model.graph, [](const Node& node) { return node.is<Constant>(); });
}

/// The activations in 8 bits, and their zero points.
std::vector<std::string> bytes_of(const Quantized& model) {
  return types_of(model.graph,
                  [](const Node& node) { return node.is<Cast>() && byte_size(node.type.dtype) == 1; });
}

constexpr std::string_view product = "y = matmul(x, w)";

TEST(Quantize, LogitsKeepEightBitsAndGetShortBlocks) {
  const Array w = random_weight({128, 4096});
  const auto in = [&](WeightFormat format) { return quantized("x: f32[n, 128]", w, product, format); };
  EXPECT_THAT(constants_of(in(int4)), ElementsAre("i8[4096, 128]", "f32[4096]"));
  EXPECT_THAT(constants_of(in(int8)), ElementsAre("u8[4096, 128]", "bf16[4096, 4]"));
  EXPECT_THAT(bytes_of(in(int8)), ElementsAre("i8[n, 4, 32]"));
  // The library holds no sums of the blocks beside them.
  int64_t bytes = 0;
  for (const Array& constant : make_plan(in(int8).graph).constants) bytes += std::ssize(constant.bytes());
  EXPECT_EQ(bytes, 4096 * (128 + 4 * 2));
}

TEST(Quantize, LogitsAreFoundPastABiasAndInABranch) {
  const Array w = random_weight({128, 4096});
  EXPECT_THAT(constants_of(quantized("x: f32[n, 128], b: f32[4096]", w, "y = b + matmul(x, w)", int4)),
              ElementsAre("i8[4096, 128]", "f32[4096]"));
  const Quantized branch = quantized("x: f32[n, 128], c: bool[]", w,
                                     "y = if c { yield matmul(x, w) } else { yield matmul(-x, w) }", int4);
  EXPECT_EQ(branch.weights.at(0).format, int8);
}

TEST(Quantize, AResidualOrAnInnerBranchIsNoLogits) {
  const Array w = random_weight({128, 4096});
  for (const char* body :
       {"y = h + matmul(x, w)", "z = if c { yield matmul(x, w) } else { yield h }\n y = relu(z)"})
    EXPECT_EQ(quantized("x: f32[n, 128], h: f32[n, 4096], c: bool[]", w, body, int4).weights.at(0).format,
              int4);
}

TEST(Quantize, CodesInBlocksAreWithinHalfAStep) {
  const Array w = random_weight({8, 64});
  for (const DType dtype : {DType::u8, DType::i8}) {
    Graph graph;
    const Codes codes = *encode(w, int8, dtype);
    const Array values = *constant_value(decode(graph, codes));
    for (int64_t i = 0; i < w.size(); ++i)
      EXPECT_NEAR(values.at(i).as_real(), w.at(i).as_real(),
                  0.501 * codes.scales->at(i / short_block).as_real());
  }
}

TEST(Quantize, AMatmulGetsARowOfCodesForEachColumn) {
  const Array w = random_weight({256, 40});
  const auto in = [&](WeightFormat format) { return quantized("x: f32[n, 256]", w, product, format); };
  EXPECT_THAT(constants_of(in(f16)), ElementsAre("f16[40, 256]"));
  EXPECT_THAT(constants_of(in(bf16)), ElementsAre("bf16[40, 256]"));
  EXPECT_THAT(constants_of(in(int8)), ElementsAre("i8[40, 256]", "f32[40]"));
  EXPECT_THAT(constants_of(in(int4)), ElementsAre("u8[40, 256]", "f16[40, 8]"));
  EXPECT_THAT(bytes_of(in(f16)), IsEmpty());
  EXPECT_THAT(bytes_of(in(int8)), ElementsAre("i8[n, 2, 128]"));
  EXPECT_THAT(bytes_of(in(int4)), ElementsAre("i8[n, 8, 32]"));
  EXPECT_EQ(in(int4).weights.at(0).saved_bytes, 256 * 40 * 4 - 40 * 8 * 18);
}

TEST(Quantize, Int4TakesInt8WhereTheDepthIsNoWholeBlocks) {
  EXPECT_THAT(constants_of(quantized("x: f32[n, 200]", random_weight({200, 40}), product, int4)),
              ElementsAre("i8[40, 200]", "f32[40]"));
}

TEST(Quantize, FewColumnsLeaveTheActivationsWide) {
  const Quantized model = quantized("x: f32[n, 1024]", random_weight({1024, 8}), product, int8);
  EXPECT_THAT(model.weights, testing::SizeIs(1));
  EXPECT_THAT(bytes_of(model), IsEmpty());
}

TEST(Quantize, AnImageHasAZeroPointUnlessItCannotBeNegative) {
  const auto bytes_for = [](std::string_view image) {
    return bytes_of(quantized("x: f32[n, 16, 9, 9]", random_weight({32, 16, 3, 3}),
                              fmt::format("y = conv2d({}, w, paddings=[1, 1])", image), int8));
  };
  for (const char* image :
       {"relu(x)", "relu(x) + relu(-x)", "clip(x, 0, 6)",
        R"(pool2d(relu(x), [3, 3], strides=[1, 1], paddings=[1, 1], pooling_type="max"))"})
    EXPECT_THAT(bytes_for(image), ElementsAre("u8[n, 9, 9, 16]")) << image;
  for (const char* image : {"x", "relu(x) + x", "relu(x) - 1", "relu(x) * -2", "maximum(x, -1)"})
    EXPECT_THAT(bytes_for(image), UnorderedElementsAre("u8[n, 9, 9, 16]", "u8[n, 1, 1, 1]")) << image;
}

TEST(Quantize, AnImageOfThreeChannelsIsRoundedButNotASignalOfOne) {
  for (const int64_t channels : {1, 3}) {
    const Quantized model = quantized(fmt::format("x: f32[n, {}, 20, 20]", channels),
                                      random_weight({64, channels, 9, 9}), "y = conv2d(x, w)", int8);
    EXPECT_EQ(bytes_of(model).empty(), channels == 1);
  }
}

TEST(Quantize, ATiedEmbeddingHasOneSetOfCodes) {
  for (const WeightFormat format : {f16, int8, int4}) {
    const Quantized model = quantized("i: i64[n]", random_weight({100, 128}),
                                      "y = matmul(gather(w, i), w, transpose_y=true)", format);
    std::set<const std::byte*> stored;
    for (NodeId id = 0; id < model.graph.size(); ++id) {
      if (const auto* constant = model.graph[id].as<Constant>())
        stored.insert(constant->value.bytes().data());
    }
    EXPECT_EQ(stored.size(), format == f16 ? 1U : 2U);
    EXPECT_THAT(model.weights, testing::SizeIs(1));
  }
}

TEST(Quantize, WhatIsNarrowOrSmallStays) {
  const Array half = random_weight({128, 64}, DType::f16), bytes = random_weight({128, 64}, DType::i8);
  EXPECT_THAT(quantized("x: f16[n, 128]", half, product, bf16).weights, IsEmpty());
  EXPECT_THAT(constants_of(quantized("x: f16[n, 128]", half, product, int8)),
              ElementsAre("i8[64, 128]", "f32[64]"));
  EXPECT_THAT(quantized("x: f32[n, 128]", bytes, "y = matmul(x, cast(w, f32) * 0.1)", int4).weights,
              IsEmpty());
  EXPECT_THAT(quantized("x: f32[n, 64]", random_weight({64, 64}), product, int8).weights, IsEmpty());
  EXPECT_THAT(quantized("x: f64[n, 128]", half.cast(DType::f64), product, int8).weights, IsEmpty());
}

TEST(Quantize, TheScalesOfAQuantizedTensorStay) {
  const Array scales = random_weight({512, 16});
  for (const char* body : {"y = cast(gather(q, i), f32) * repeat_interleave(gather(w, i), 32, axis=1)",
                           "y = dequantize_linear(r, w, axis=1, block_size=32)"}) {
    EXPECT_THAT(quantized("q: i8[512, 512], r: i8[512, 500], i: i64[n]", scales, body, f16).weights,
                IsEmpty())
        << body;
  }
}

TEST(Quantize, ATableIsNarrowedBesideAGatherOfFlags) {
  const char* body = "y = gather(w, i) * cast(gather(flags, i), f32)";
  for (const char* inputs : {"flags: bool[256, 32], i: i64[n]", "flags: u8[256, 1], i: i64[n]"})
    EXPECT_THAT(quantized(inputs, random_weight({256, 32}), body, int8).weights, testing::SizeIs(1))
        << inputs;
}

TEST(Quantize, APatternMatchesWholeNames) {
  const auto keeping = [](const std::string& pattern) {
    return quantized("x: f32[n, 64]", random_weight({64, 65}), product, int8, {pattern}).weights;
  };
  for (const char* pattern : {"w", "*", "w*", "**w", "test.pf:2:*", "t*pf*mat*l"})
    EXPECT_THAT(keeping(pattern), IsEmpty()) << pattern;
  for (const char* pattern : {"", "ww", "w*w", "test.pf", "*mat", "*mul*mat*"})
    EXPECT_THROW(keeping(pattern), UsageError) << pattern;
}

TEST(Codes, HalvesRoundAsACastDoes) {
  Array values = random_weight({1, 4000});
  for (int64_t i = 0; i < values.size(); ++i) {
    // The second half has 12 bits or fewer, and so many ties.
    const double x = i < 2000 ? values.at(i).as_real() : static_cast<double>(i) / 2048;
    values.set(i, Scalar::real(std::ldexp(x, static_cast<int>(i % 41) - 28)));
  }
  EXPECT_TRUE(encode(values, f16)->values == values.cast(DType::f16));
  EXPECT_TRUE(encode(values, bf16)->values == values.cast(DType::bf16));
  for (const DType half : {DType::f16, DType::bf16})
    EXPECT_TRUE(encode(values.cast(half), int8) == encode(values.cast(half).cast(DType::f32), int8));
}

TEST(Codes, WhatDoesNotFitIsDeclined) {
  const auto fits = [](double x, WeightFormat format) {
    Array row(DType::f32, {1, 32});
    row.set(7, Scalar::real(x));
    return encode(row, format).has_value();
  };
  for (const WeightFormat format : {f16, bf16, int8, int4}) {
    for (const double x : {0.0, -65504.0, 0.001}) EXPECT_TRUE(fits(x, format));
    for (const double x : {std::nan(""), -HUGE_VAL, 3.4e38}) EXPECT_FALSE(fits(x, format));
    for (const double x : {-65520.0, 1e-9}) EXPECT_EQ(fits(x, format), format == bf16 || format == int8);
  }
}

TEST(Codes, Int4IsAsGoodAsTheBestOfAFineGridOfScales) {
  const Array weight = random_weight({8, 256});
  Graph graph;
  const Array decoded = *constant_value(decode(graph, *encode(weight, int4)));
  double ours = 0, least = 0;
  for (int64_t first = 0; first < weight.size(); first += 32) {
    double best = HUGE_VAL;
    for (int step = -200; step < 200; ++step) {
      const double scale = (step + 0.5) / 300;
      double error = 0;
      for (int64_t i = first; i < first + 32; ++i) {
        const double x = weight.at(i).as_real();
        error += std::pow(x - scale * std::clamp(std::round(x / scale), -8.0, 7.0), 2);
      }
      best = std::min(best, error);
    }
    least += best;
  }
  for (int64_t i = 0; i < weight.size(); ++i)
    ours += std::pow(decoded.at(i).as_real() - weight.at(i).as_real(), 2);
  EXPECT_LT(ours, 1.01 * least);
}

}  // namespace
}  // namespace primfuse
