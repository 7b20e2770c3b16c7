#include <limits>
#include <numeric>
#include <set>

#include "decomp/decompose.h"
#include "decomp/layers/random.h"
#include "decomp/ops.h"
#include "frontends/text/text.h"
#include "tests/decomp/threefry_reference.h"
#include "tests/ir/helpers.h"

namespace primfuse {
namespace {

using reference::dropout_mask;
using reference::Words;

/// The outputs for x = [1, 1, ...].
std::vector<Reals> outputs_for_ones(const Program& program, int64_t count = 100) {
  const Graph graph = decompose(program.graph, program.rules);
  std::vector<Reals> outputs;
  for (const Array& y :
       evaluate_graph(graph, {array_of(graph.inputs()[0].type.dtype, {count}, Reals(count, 1))})) {
    outputs.push_back(elements(y));
  }
  return outputs;
}

Program one_dropout(std::string_view arguments, DType dtype = DType::f32) {
  return parse_text(
      fmt::format("func f(x: {}[n]) -> (y, mask) {{ y, mask = dropout(x, {}) }}", dtype, arguments), "f.pf");
}

using DropoutRule = GraphTest;

// The answers are from the file kat_vectors of Random123.
TEST_F(DropoutRule, ThreefryGivesItsKnownAnswers) {
  struct Known {
    Words counter, key, answer;
  };
  const auto words = [&](Words pair) {
    return WordPair{full(graph, {}, pair[0], DType::u32), full(graph, {}, pair[1], DType::u32)};
  };
  for (const auto& [counter, key, answer] :
       {Known{{0, 0}, {0, 0}, {0x6b200159, 0x99ba4efe}},
        Known{{0xffffffff, 0xffffffff}, {0xffffffff, 0xffffffff}, {0x1cb996fc, 0xbb002be7}},
        Known{{0x243f6a88, 0x85a308d3}, {0x13198a2e, 0x03707344}, {0xc4923a9c, 0x483df7a0}}}) {
    EXPECT_EQ(reference::threefry(key, counter), answer);
    const WordPair got = threefry(words(key), words(counter));
    EXPECT_EQ(elements(got[0])[0], answer[0]);
    EXPECT_EQ(elements(got[1])[0], answer[1]);
  }
}

TEST_F(DropoutRule, BothModesUseOneMaskInEveryDtype) {
  const Reals mask = dropout_mask(100, 0.75, 0x100000007, 0);
  Reals upscaled = mask;
  for (double& element : upscaled) element *= 4;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const std::string common = "p=0.75, seed=4294967303, fix_seed=true";
    EXPECT_EQ(outputs_for_ones(one_dropout(common, dtype)), (std::vector{mask, mask}));
    EXPECT_EQ(outputs_for_ones(one_dropout(common + R"(, mode="upscale_in_train")", dtype)),
              (std::vector{upscaled, mask}));
  }
}

TEST_F(DropoutRule, ASeedTensorTakesThePlaceOfTheAttribute) {
  EXPECT_EQ(outputs_for_ones(one_dropout("cast([-3], i32), seed=9, stream=2"))[1],
            dropout_mask(100, 0.5, -3, 2));
  EXPECT_ERROR(one_dropout("[1, 2]"), "the seed must be one integer, got i64[2]");
  EXPECT_ERROR(one_dropout("stream=-1"), "stream must be a value of u32");
}

TEST_F(DropoutRule, DropsItsShare) {
  const Reals mask = outputs_for_ones(one_dropout("p=0.3"), 10000)[1];
  EXPECT_NEAR(std::accumulate(mask.begin(), mask.end(), 0.0), 7000, 4 * 46);  // Four standard deviations.
  EXPECT_EQ(outputs_for_ones(one_dropout(R"(p=0, mode="upscale_in_train")")), std::vector(2, Reals(100, 1)));
  EXPECT_EQ(outputs_for_ones(one_dropout(R"(p=1, mode="upscale_in_train")")), std::vector(2, Reals(100, 0)));
}

TEST_F(DropoutRule, ADroppedInfinityIsZero) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  const Tensor seed = full(graph, {}, 1, DType::i64);
  const auto [y, mask] = dropout_in_training(vector(Reals(16, inf)), {}, seed, 0);
  Reals expected = elements(mask);
  for (double& element : expected) element = element == 1 ? inf : 0;
  EXPECT_THAT(expected, testing::Contains(0));
  EXPECT_EQ(elements(y), expected);
  EXPECT_EQ(std::get<1>(dropout_in_training(constant({}, {2}), {}, seed, 0)).type(),
            (TensorType{DType::u8, {}}));
}

TEST_F(DropoutRule, EachCallHasItsOwnMaskAndKeepsItWhenPrinted) {
  const Program program = parse_text(R"(
    func layer(x: f32[n]) -> (y) { y = dropout(x) }
    func f(x: f32[n]) -> (a, b, c, d, e) {
      a = layer(x)
      unused = dropout(x)
      b = dropout(x)
      c = dropout_(x)
      d = layer(x)
      e = dropout(x, [0])
    })",
                                     "f.pf");
  const std::vector<Reals> masks = outputs_for_ones(program);
  EXPECT_EQ(std::set(masks.begin(), masks.end()).size(), 5);
  EXPECT_EQ(outputs_for_ones(parse_text(print_text(program.graph, {.rules = &program.rules}), "printed.pf")),
            masks);
}

}  // namespace
}  // namespace primfuse
