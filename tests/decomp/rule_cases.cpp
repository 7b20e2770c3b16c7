#include "tests/decomp/case_table.h"

namespace primfuse {

table::Cases table::compiled_in_one_dtype(Cases cases) {
  for (size_t i = 0; i < cases.size(); ++i)
    cases[i].only_compiled = cases[i].dtypes[i % cases[i].dtypes.size()];
  return cases;
}

const std::vector<RuleCase>& rule_cases() {
  static const table::Cases cases = [] {
    using namespace table;
    Cases all;
    for (const auto family : {elementwise_cases, activation_cases, row_cases, shape_cases, norm_cases,
                              loss_cases, product_cases, lookup_cases, packing_cases}) {
      all = concatenated(all, family());
    }
    return all;
  }();
  return cases;
}

}  // namespace primfuse
