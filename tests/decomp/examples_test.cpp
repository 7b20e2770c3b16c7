// Rules called by name from .pf, against values that were worked out from their definitions.

#include <algorithm>
#include <cmath>

#include "tests/decomp/examples.h"
#include "tests/decomp/rule_case.h"
#include "tests/text/text_fixture.h"

namespace primfuse {
namespace {

class EachExample : public TextTest, public testing::WithParamInterface<Example> {
 protected:
  Program program() const {
    std::vector<std::string> names = {"y0"};
    for (const char c : GetParam().expected) {
      if (c == '|') names.push_back(fmt::format("y{}", names.size()));
    }
    return parse(GetParam().source(joined(names)));
  }

  static std::string results_of(const Program& program) {
    std::vector<std::string> texts;
    for (const Array& array : evaluate_graph(primitives(program), {})) {
      std::string& text = texts.emplace_back(to_text(array.type()));
      // Adding 0 drops the sign of a zero.
      for (const double x : elements(array)) text += std::isnan(x) ? " nan" : fmt::format(" {:.5g}", x + 0.0);
    }
    return joined(texts, " | ");
  }
};

TEST_P(EachExample, GivesItsValuesAndPrintsWhole) {
  const Example& example = GetParam();
  if (constexpr std::string_view marker = "error: "; example.expected.starts_with(marker)) {
    EXPECT_ERROR(program(), std::string(example.expected.substr(marker.size())));
    return;
  }
  EXPECT_EQ(results_of(program()), example.expected);
  const std::string kept = print_text(decompose(program().graph, standard_rules(), {example.rule()}));
  EXPECT_THAT(kept, testing::HasSubstr(" = " + example.rule() + "("));
  EXPECT_EQ(results_of(parse(kept)), example.expected);
}

INSTANTIATE_TEST_SUITE_P(Rules, EachExample, testing::ValuesIn(examples()),
                         [](const auto& row) { return fmt::format("{}_{}", row.param.rule(), row.index); });

TEST(RuleCases, CoverEveryRule) {
  for (const Rule* rule : standard_rules().list()) {
    if (rule->name.ends_with('_')) continue;  // An in-place form, which paddle_test.cpp covers.
    if (rule->reads_graph) continue;          // grad, which is all of tests/gradients/.
    const auto cases = std::ranges::count(rule_cases(), rule->name, &RuleCase::name);
    EXPECT_LE(cases, 1) << rule->name;
    EXPECT_TRUE(cases == 1 || std::ranges::count(examples(), rule->name, &Example::rule) > 0 ||
                std::ranges::count(staged_examples(), rule->name, &Example::rule) > 0)
        << rule->name << " needs a row in a table of tests/decomp/";
  }
}

}  // namespace
}  // namespace primfuse
