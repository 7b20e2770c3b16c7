// Every rule as compiled kernels, against its float64 reference.

#include "tests/decomp/rule_case.h"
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
  const RuleCase& rule = GetParam();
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

}  // namespace
}  // namespace primfuse
