#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

/// An index for each row, and its reference.
Tensor peaks(Tensor x) { return call("argmax", x, 1); }
int64_t peak(Operands x, int64_t i) {
  const Line line = row(x[0], i);
  return std::ranges::max_element(line) - line.begin();
}

/// Row k of the table is column k of the second operand.
RuleCase embedding_case(const char* name, int64_t padding) {
  const auto build = [=](In x) {
    return call("embedding", peaks(x[0]), call("transpose", x[1], Ints{1, 0}), padding);
  };
  const auto reference = [=](Operands x) {
    return matrix(rows(x), rows(x),
                  [&](int64_t i, int64_t j) { return peak(x, i) == padding ? 0 : at(x[1], j, peak(x, i)); });
  };
  return {name, reals, {small, small}, build, reference, {}, 1};
}

}  // namespace

Cases lookup_cases() {
  return compiled_in_one_dtype({
      embedding_case("embedding", -1),
      embedding_case("embedding_with_padding", 0),
      {"index_select",
       wide_numbers,
       {small, small},
       [](In x) { return call("index_select", x[1], peaks(x[0]), -1); },
       [](Operands x) {
         return matrix(rows(x), rows(x), [&](int64_t i, int64_t j) { return at(x[1], i, peak(x, j)); });
       },
       {},
       1},
      {"index_sample",
       wide_numbers,
       {small, small},
       [](In x) { return call("index_sample", x[1], call("argmax", x[0], 1, true)); },
       [](Operands x) {
         return matrix(rows(x), 1, [&](int64_t i, int64_t) { return at(x[1], i, peak(x, i)); });
       },
       {},
       1},
      {"one_hot",
       {i32, i64},
       {{-1, 3}},
       op("one_hot", 3),
       [](Operands x) {
         const auto element = [&](int64_t i, int64_t k) { return x[0].data[i] == static_cast<double>(k); };
         return with_shape(matrix(rows(x) * cols(x), 3, element), {rows(x), cols(x), 3});
       }},
  });
}

}  // namespace primfuse::table
