// Every rule as compiled kernels, against its float64 reference.

#include "decomp/decompose.h"
#include "frontends/text/text.h"
#include "passes/plan/plan.h"
#include "tests/decomp/rule_case.h"
#include "tests/decomp/threefry_reference.h"
#include "tests/support/arrays.h"
#include "tests/support/compiled.h"

namespace primfuse {
namespace {

/// One library for all dtypes: an output for each, from inputs of its own.
Graph for_all_dtypes(const RuleCase& rule) {
  Graph graph;
  for (const DType dtype : rule.dtypes) rule.add_output(graph, dtype, graph.dim("rows"), graph.dim("cols"));
  return graph;
}

class CompiledRule : public testing::TestWithParam<RuleCase> {};

TEST_P(CompiledRule, MatchesItsReferenceAroundVectorWidths) {
  RuleCase rule = GetParam();
  if (rule.only_compiled) rule.dtypes = {*rule.only_compiled};
  const Compiled compiled(for_all_dtypes(rule));
  for (const auto& [rows, cols] : {std::pair(0, 4),
                                   {2, 0},
                                   {1, 1},
                                   {1, 7},
                                   {1, 8},
                                   {1, 9},
                                   {3, 15},
                                   {17, 3},
                                   {1, 16},
                                   {2, 17},
                                   {1, 31},
                                   {1, 33},
                                   {2, 64},
                                   {3, 65}}) {
    if (std::min(rows, cols) < rule.least_extent) continue;
    std::vector<Array> all_inputs;
    for (const DType dtype : rule.dtypes)
      all_inputs = concatenated(all_inputs, rule.random_inputs(dtype, rows, cols));
    const std::vector<Array> results = compiled.run(all_inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const DType dtype = rule.dtypes[i];
      ASSERT_TRUE(rule.accepts(rule.random_inputs(dtype, rows, cols), results[i]))
          << fmt::format("{}[{}, {}]", dtype, rows, cols);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Rules, CompiledRule, testing::ValuesIn(rule_cases()), rule_case_name);

TEST(CompiledDropout, TheMaskFollowsTheSeedAtRunTimeWithAnyNumberOfThreads) {
  const Compiled compiled(R"(
    func f(x: f32[n, m], seed: i64[1]) -> (y, mask) {
      y, mask = dropout(x, seed, p=0.75, mode="upscale_in_train", stream=5)
    })");
  for (const auto& [shape, seed] : {std::pair(Ints{3, 5}, -7), {{0, 4}, 0}, {{301, 257}, 12}}) {
    const Array x = uniform(shape, -9, 9);
    const std::vector<double> mask = reference::dropout_mask(x.size(), 0.75, seed, 5);
    std::vector<double> y = values_of(x);
    for (size_t i = 0; i < y.size(); ++i) y[i] *= 4 * mask[i];
    for (const int threads : {1, 3}) {
      const std::vector<Array> results =
          compiled.run({x, array_of(DType::i64, {1}, {static_cast<double>(seed)})},
                       {.struct_size = sizeof(pf_options), .threads = threads});
      EXPECT_EQ(values_of(results[0]), y);
      EXPECT_EQ(values_of(results[1]), mask);
    }
  }
}

TEST(CompiledLookup, ANegativeOrLargeIndexIsAnError) {
  const Compiled compiled("func f(i: i32[n], w: f32[3, 2]) -> (y) { y = embedding(i, w, padding_idx=7) }");
  const Array table = array_of(DType::f32, {3, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(values_of(compiled(array_of(DType::i32, {2}, {2, 7}), table)),
              testing::ElementsAre(5, 6, 0, 0));
  EXPECT_THROW(compiled(array_of(DType::i32, {1}, {-1}), table), Error);
  EXPECT_THROW(compiled(array_of(DType::i32, {1}, {3}), table), Error);
}

TEST(RuleFusion, TheseAreOneKernel) {
  for (const std::string_view body :
       {"y, z = dropout(x)", "y, z = dropout(x, seed)", "y, z = huber_loss(x, x * 2)",
        "y, z = group_norm(x, c, c, groups=4)", "y, z = instance_norm(x, c, c)", "y = kldiv_loss(x, x)",
        "y = swiglu(x)", "y = p_norm(x, 3)", "y = lerp(x, x * x, 0.3)", "y = diag(c)",
        "y = sigmoid_cross_entropy_with_logits(x, x)"}) {
    const std::string_view results = body.substr(0, body.find(" ="));
    const Program program = parse_text(
        fmt::format("func f(x: f32[n, 8, 64], c: f32[8], seed: i32[1]) -> ({}) {{ {} }}", results, body),
        "f.pf");
    EXPECT_EQ(make_plan(decompose(program.graph, program.rules)).launches.size(), 1) << body;
  }
}

}  // namespace
}  // namespace primfuse
