// Sizes that the data decides, compiled. The values were worked out from the ops' definitions.

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/passes/plan_of.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// The first two boxes overlap by 2/3.
std::vector<Array> found_inputs() {
  return {array_of(DType::f32, {5}, {3, -1, 0, 3, 2}), array_of(DType::i64, {}, {3}),
          array_of(DType::f32, {3, 4}, {0, 0, 2, 2, 0, 0, 2, 3, 5, 5, 6, 6}),
          array_of(DType::f32, {3}, {0.5, 0.9, 0.7})};
}

Graph found_graph(std::string_view body, std::string_view outputs = "y") {
  return primitives_of("x: f32[n], k: i64[], boxes: f32[b, 4], scores: f32[b]", body, outputs);
}

struct FoundCase {
  const char *name, *body;
  /// The type and the elements of each of the outputs y0, y1 and so on, to three digits.
  std::string_view expected;
  friend std::ostream& operator<<(std::ostream& out, const FoundCase& test) { return out << test.name; }
};

// clang-format off
constexpr FoundCase found_cases[] = {
    {"masks", "y0 = x[x > 0]\n y1 = x\n y1[x < 1] = 7\n y2 = boxes[scores > 0.6, 3]\n y3 = x[x > 9]",
     "f32[3] 3 3 2 | f32[5] 3 7 7 3 2 | f32[2] 3 6 | f32[0]"},
    {"selections", "y0 = nonzero(boxes[:2])\n y1 = masked_select(x, x < 3)\n y2 = compress(boxes, x[:2] > 0, 1)",
     "i64[4, 2] 0 2 0 3 1 2 1 3 | f32[3] -1 0 2 | f32[3, 1] 0 0 5"},
    {"unique", "y0, y1, y2, y3 = unique(x)", "f32[4] -1 0 2 3 | i64[4] 1 2 4 0 | i64[5] 3 0 1 3 2 | i64[4] 1 1 1 2"},
    {"arguments", "y0 = x[:k]\n y1 = tile(scores[:1], [k])\n y2, y3 = topk(x, k)\n y4 = pad(scores, [0, dim(k) - 2])",
     "f32[3] 3 -1 0 | f32[3] 0.5 0.5 0.5 | f32[3] 3 3 2 | i64[3] 0 3 4 | f32[4] 0.5 0.9 0.7 0"},
    {"repeats", "y0 = repeat_interleave_with_tensor_index(arange(n), cast(abs(x), i64), 0)", "i64[9] 0 0 0 1 3 3 3 4 4"},
    {"branches", "y0 = if k > 2 { yield x[x > 2] } else { yield scores }\n y1 = if k > 3 { yield x } else { yield scores }",
     "f32[2] 3 3 | f32[3] 0.5 0.9 0.7"},
    {"growth", "y0 = for i in k with all = scores[:1] { yield concat([all, x[:i]]) }", "f32[4] 0.5 3 3 -1"},
    {"early_exit", "go, last, y0 = for i in n with go = k > 0, sum = 0.0 while go { yield x[i] != 0, sum + x[i], sum }",
     "f32[3] 0 3 2"},
    {"nms", "y0 = nms(boxes, 0.5)\n y1 = non_max_suppression(boxes[none], scores[none, none], k, 0.5)",
     "i64[2] 0 2 | i64[2, 3] 0 0 1 0 0 2"},
    {"multiclass_nms3", "y0, y1, y2 = multiclass_nms3(boxes[none], scores[none, none], none, 0.1, -1, -1, background_label=-1)",
     "f32[2, 6] 0 0.9 0 0 2 3 0 0.7 5 5 6 6 | i32[2, 1] 1 2 | i32[1] 2"},
    {"matrix_nms", "rows, y1, y2 = matrix_nms(boxes[none], scores[none, none], 0.1, -1, -1, background_label=-1)\n y0 = rows[:, 1]",
     "f32[3] 0.9 0.7 0.167 | i32[3, 1] 1 2 0 | i32[1] 3"},
    {"distribute_fpn_proposals", "y0, y1, y2, y3, y4 = distribute_fpn_proposals(boxes * 100, cast([3], i32), 3, 4, 4, 224, false)",
     "f32[2, 4] 0 0 200 200 500 500 600 600 | f32[1, 4] 0 0 200 300 | i32[1] 2 | i32[1] 1 | i32[3, 1] 0 2 1"},
    {"generate_proposals", "a = boxes[none, none]\n y0, y1, y2 = generate_proposals(scores[none, :, none, none], zeros([1, 4 * b, 1, 1]), "
                           "full([1, 2], 9), a, a, 3, 3, 0.5, 1, pixel_offset=false)",
     "f32[2, 4] 0 0 2 3 5 5 6 6 | f32[2, 1] 0.9 0.7 | i32[1] 2"},
    {"couple_pairwise", "p = scores / sum(scores)\n y0 = round(couple_pairwise((p[:, none] / (p[:, none] + p))[none]), 2)",
     "f32[1, 3] 0.24 0.43 0.33"},
    {"random", "y0 = round(mean(uniform([9999], 2, 4)), 1)\n y1 = round(mean(square(gaussian([99999], 0, 2))), 0)\n"
               "y2, _1, _2, _3 = unique(randint([99], -1, 2))\n y3 = round(mean(bernoulli(full([9999], 0.2))), 1)\n"
               "y4 = sort(multinomial(relu(x), k))",
     "f32[] 3 | f32[] 4 | i64[3] -1 0 1 | f32[] 0.2 | i64[3] 0 3 4"},
};
// clang-format on

std::string text_of_results(const Graph& graph) {
  std::vector<std::string> texts;
  for (const Array& array : Compiled(graph).run(found_inputs())) {
    std::string& text = texts.emplace_back(to_text(array.type()));
    for (const double x : values_of(array)) text += fmt::format(" {:.3g}", x);
  }
  return joined(texts, " | ");
}

using EachFoundCase = testing::TestWithParam<FoundCase>;

TEST_P(EachFoundCase, GivesItsValuesAndPrintsWhole) {
  std::vector<std::string> outputs;
  while (std::ssize(outputs) <= std::ranges::count(GetParam().expected, '|'))
    outputs.push_back(fmt::format("y{}", outputs.size()));
  const Graph graph = found_graph(GetParam().body, joined(outputs));
  EXPECT_EQ(text_of_results(graph), GetParam().expected);
  EXPECT_EQ(text_of_results(parse_text(print_text(graph), "again.pf").graph), GetParam().expected);
}

INSTANTIATE_TEST_SUITE_P(FoundDims, EachFoundCase, testing::ValuesIn(found_cases),
                         [](const auto& row) { return row.param.name; });

TEST(FoundDims, ASizeOutsideItsBoundsIsAnError) {
  for (const char* size : {"dim(k, at_most=2)", "dim(-k)"}) {
    EXPECT_THAT([&] { text_of_results(found_graph(fmt::format("count = {}\n y = arange(count)", size))); },
                ThrowsMessage<Error>(HasSubstr("count")));
  }
}

TEST(FoundDims, WhatFollowsASelectionFusesWithIt) {
  const auto kernels = [](const char* body) { return make_plan(found_graph(body)).kernels.size(); };
  EXPECT_EQ(kernels("y = sum(exp(x[x > 0]) * 2)"), kernels("y = x[x > 0]"));
}

TEST(FoundDims, EachIterationDrawsOtherNumbers) {
  const Compiled model(found_graph("y = for i in 3 { yield uniform([]) }"));
  const auto draws = [&](uint64_t seed) { return values_of(model.run(found_inputs(), {.seed = seed})[0]); };
  const std::vector<double> first = draws(1);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 3);
  EXPECT_EQ(draws(1), first);
  EXPECT_NE(draws(2), first);
}

}  // namespace
}  // namespace primfuse
