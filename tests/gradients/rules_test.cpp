// The derivatives of every standard rule, against finite differences. RuleCases.CoverEveryRule makes sure
// that each rule of the registry has a case or an example.

#include <algorithm>
#include <array>
#include <random>
#include <regex>

#include "decomp/decompose.h"
#include "frontends/text/text.h"
#include "ir/prim.h"
#include "tests/decomp/examples.h"
#include "tests/decomp/rule_case.h"
#include "tests/gradients/differences.h"
#include "tests/support/arrays.h"

namespace primfuse {
namespace {

std::string in_f64(const std::string& source) {
  const std::string made =
      std::regex_replace(source, std::regex(R"(\b(zeros|full|eye)\([^()]*\))"), "cast($&, f32)");
  return std::regex_replace(made, std::regex("f32"), "f64");
}

class CaseOfReals : public testing::TestWithParam<RuleCase> {};

std::vector<RuleCase> cases_of_reals() {
  std::vector<RuleCase> cases = rule_cases();
  std::erase_if(cases, [](const RuleCase& each) { return std::ranges::none_of(each.dtypes, is_real); });
  return cases;
}

TEST_P(CaseOfReals, HasItsDerivatives) {
  RuleCase rule = GetParam();
  // Differences of very large values have too few digits.
  for (RuleCase::Input& input : rule.inputs) {
    input.low = std::max(input.low, std::min(-3.0, input.high - 3));
    input.high = std::min(input.high, std::max(3.0, input.low + 3));
  }
  expect_derivatives_match_differences(
      [&](Graph&, const Tensors& x) { return Graph::Results{rule.build(x)}; },
      rule.random_inputs(DType::f64, std::max<int64_t>(3, rule.least_extent),
                         std::max<int64_t>(4, rule.least_extent)));
}

INSTANTIATE_TEST_SUITE_P(Rules, CaseOfReals, testing::ValuesIn(cases_of_reals()), rule_case_name);

class ExampleOfRule : public testing::TestWithParam<Example> {};

std::vector<Example> examples_with_derivatives() {
  std::vector<Example> all(examples().begin(), examples().end());
  // Other tests have the first two. The last computes in f32, whose differences are too coarse.
  const std::array others = {"stop_gradient", "round_to_int8", "dynamic_quantize_linear"};
  std::erase_if(all, [&](const Example& each) {
    return each.expected.starts_with("error") || std::ranges::count(others, each.rule()) > 0;
  });
  return all;
}

/// Each real operand of the call is a variable, moved a little so that it lies on no kink.
TEST_P(ExampleOfRule, HasItsDerivatives) {
  Program program = parse_text(in_f64(GetParam().source("y")), "example.pf");
  NodeId id = program.graph.size() - 1;
  while (!program.graph[id].is<Composite>() || program.graph[id].as<Composite>()->rule != GetParam().rule())
    --id;
  const Node& call = program.graph[id];

  std::mt19937 random(1);
  std::uniform_real_distribution<double> shift(0.01, 0.04);
  std::vector<Array> operands, point;
  for (const NodeId operand : call.operands) {
    operands.push_back(decomposed_value({program.graph, operand}, program.rules).value());
    if (is_real(operands.back().dtype()))
      point.push_back(map_f64(operands.back(), [&](double x) { return x + shift(random); }));
  }
  const auto function = [&](Graph& graph, const Tensors& x) {
    Tensors all;
    for (auto next = x.begin(); const Array& operand : operands)
      all.push_back(is_real(operand.dtype()) ? *next++ : prim::constant(graph, operand));
    return standard_rules().call(graph, GetParam().rule(), arguments_of(*call.as<Composite>(), all));
  };
  expect_derivatives_match_differences(function, point);
}

class StagedExampleOfRule : public testing::TestWithParam<Example> {};

TEST_P(StagedExampleOfRule, HasItsDerivatives) {
  expect_derivatives_match_differences(
      in_f64(GetParam().source_with_inputs()),
      {array_of(DType::f64, {3}, {1.1, -1.9, 3.2}), array_of(DType::f64, {2, 2}, {0.9, 2.1, 3.3, 3.8})});
}

std::string example_name(const testing::TestParamInfo<Example>& row) {
  return fmt::format("{}_{}", row.param.rule(), row.index);
}

INSTANTIATE_TEST_SUITE_P(Rules, ExampleOfRule, testing::ValuesIn(examples_with_derivatives()), example_name);
INSTANTIATE_TEST_SUITE_P(Rules, StagedExampleOfRule, testing::ValuesIn(staged_examples()), example_name);

}  // namespace
}  // namespace primfuse
