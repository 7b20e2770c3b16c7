// Kernels that run a strip at a time: which are chained, and that strips of any length give the right
// results.

#include "ir/prim.h"
#include "tests/passes/plan_of.h"
#include "tests/schedules/kernel_check.h"

namespace primfuse {
namespace {

std::string weights(const std::string& name, int rows, int columns) {
  return fmt::format("{} = reshape(sin(cast(arange(0, {}), f32)) * 0.1, [{}, {}])\n", name, rows * columns,
                     rows, columns);
}

const std::string attention = "y = matmul(softmax(matmul(q, k, transpose_y=true)), v)";

struct Case {
  std::string name, inputs, body;
  std::vector<DimValues> sizes;
  std::vector<size_t> chain_lengths;
  std::string outputs = "y";
};

// clang-format off
const Case cases[] = {
    {"Attention", "q: f32[b, 3, n, 8], k: f32[b, 3, m, 8], v: f32[b, 3, m, 8]", attention,
     {{{"b", 2}, {"n", 5}, {"m", 19}}, {{"b", 1}, {"n", 101}, {"m", 350}}, {{"b", 0}, {"n", 3}, {"m", 3}},
      {{"b", 1}, {"n", 0}, {"m", 3}}, {{"b", 1}, {"n", 3}, {"m", 0}}, {{"b", 1}, {"n", 1}, {"m", 1}}}, {3}},
    {"CausalAttentionOfInterleavedHeads", "x: f32[n, 2, 8]",
     "h = transpose(x, [1, 0, 2])\n i = arange(0, n)\n"
     "s = where(less_than(reshape(i, [n, 1]), i), -inf, matmul(h, h, transpose_y=true))\n"
     "y = reshape(transpose(matmul(softmax(s), h), [1, 0, 2]), [n, 16])", {{{"n", 7}}, {{"n", 211}}}, {3}},
    {"ShortRowsOfManyHeads", "q: f32[b, 5, 16, 8], k: f32[b, 5, 16, 8], v: f32[b, 5, 16, 8]", attention,
     {{{"b", 1}}, {{"b", 29}}}, {3}},
    {"SmallLayersAndANorm", "x: f32[n, 12]",
     weights("w", 12, 70) + weights("u", 70, 20) + "y = layer_norm(matmul(relu(matmul(x, w)), u))",
     {{{"n", 1}}, {{"n", 2}}, {{"n", 57}}, {{"n", 1500}}}, {3}},
    {"ALinkReadInAnotherOrder", "x: f32[b, n, 40], z: f32[n, b, 40, 16]",
     "y = matmul(reshape(transpose(softmax(x), [1, 0, 2]), [n, b, 1, 40]), z)",
     {{{"b", 3}, {"n", 70}}, {{"b", 1}, {"n", 1}}, {{"b", 9}, {"n", 600}}}, {2}},
    {"ScoresThatAreAnOutput", "q: f32[n, 8], k: f32[n, 8]", "z = matmul(q, k, transpose_y=true)\n y = softmax(z)",
     {{{"n", 30}}}, {}, "y, z"},
    {"SoftmaxAcrossTheRows", "q: f32[n, 8], k: f32[n, 8]", "y = softmax(matmul(q, k, transpose_y=true), axis=0)",
     {{{"n", 30}}}, {}},
    {"RowsThatAreShifted", "q: f32[n, 8], k: f32[n, 8]",
     "y = softmax(slice(matmul(q, k, transpose_y=true), [0], [1], [n]))", {{{"n", 30}}}, {}},
};
// clang-format on

class Chains : public ::testing::TestWithParam<Case> {};

TEST_P(Chains, MatchTheInterpreter) {
  const Case& test = GetParam();
  const Graph graph = primitives_of(test.inputs, test.body, test.outputs);
  const Plan plan = make_plan(graph);
  std::vector<size_t> lengths;
  for (const Chain& chain : plan.chains) lengths.push_back(chain.launches.size());
  EXPECT_EQ(lengths, test.chain_lengths) << to_text(plan);
  expect_matches_interpreter(graph, test.sizes, 2e-5);
}

INSTANTIATE_TEST_SUITE_P(Strips, Chains, ::testing::ValuesIn(cases),
                         [](const auto& info) { return info.param.name; });

TEST(Strips, AttentionNeverStoresItsScores) {
  const Plan plan = plan_of("q: f32[12, n, 64], k: f32[12, n, 64], v: f32[12, n, 64]", attention);
  EXPECT_TRUE(plan.slots.empty());
  EXPECT_EQ(evaluate(plan.chains.at(0).link_offsets.back(), {{"n", 4096}}), 2 * 96 * 4096 * 4);
}

TEST(Strips, WeightsThatWouldLeaveTheCacheAreNotReadForEachStrip) {
  Graph graph;
  Array square(DType::f32, {300, 300});
  square.set(0, Scalar::real(1));
  const Tensor w = prim::constant(graph, square);
  graph.output("y",
               prim::dot(prim::dot(graph.input("x", {DType::f32, {graph.dim("n"), 300}}), w, 0, 1), w, 0, 1));
  EXPECT_TRUE(make_plan(graph).chains.empty());
}

}  // namespace
}  // namespace primfuse
