#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

/// Has 1 in column i + offset of each row i.
Values unit_diagonal(int64_t height, int64_t width, int64_t offset) {
  return matrix(height, width, [&](int64_t i, int64_t j) { return j == i + offset; });
}

RuleCase::Reference diagonal(int64_t offset) {
  return [offset](Operands x) {
    const Values marks = unit_diagonal(rows(x), cols(x), offset);
    Line picked;
    for (size_t i = 0; i < marks.data.size(); ++i) {
      if (marks.data[i] == 1) picked.push_back(x[0].data[i]);
    }
    return Values{{std::ssize(picked)}, picked};
  };
}

RuleCase::Reference on_diagonal(int64_t offset, double padding) {
  return [=](Operands x) {
    const int64_t side = x[0].shape[0] + std::abs(offset);
    return matrix(side, side, [&](int64_t i, int64_t j) {
      return j == i + offset ? x[0].data[std::min(i, j)] : padding;
    });
  };
}

}  // namespace

Cases shape_cases() {
  const std::vector<DType> sizes = {boolean, i8, bf16, f32, i64};
  const Cases core = {
      {"reshape",
       sizes,
       {small},
       op("reshape", Ints{0, 1, -1}),
       reshaped([](int64_t r, int64_t c) { return Ints{r, 1, c}; }),
       {},
       1},
      {"flatten", sizes, {small}, op("flatten", 0, -1), reshaped([](int64_t r, int64_t c) {
         return Ints{r * c};
       })},
      {"unsqueeze", sizes, {small}, op("unsqueeze", Ints{2, 0}), reshaped([](int64_t r, int64_t c) {
         return Ints{1, r, c, 1};
       })},
      {"squeeze",
       sizes,
       {small},
       [](In x) { return call("squeeze", call("unsqueeze", x[0], 1), -2); },
       reshaped([](int64_t r, int64_t c) { return Ints{r, c}; })},
      {"transpose",
       sizes,
       {small},
       op("transpose", Ints{-1, 0}),
       [](Operands x) {
         return matrix(cols(x), rows(x), [&](int64_t i, int64_t j) { return at(x[0], j, i); });
       }},
      {"expand",
       sizes,
       {small},
       op("expand", Ints{2, -1, -1}),
       [](Operands x) { return Values{{2, rows(x), cols(x)}, concatenated(x[0].data, x[0].data)}; }},
      {"slice",
       sizes,
       {small},
       op("slice", 1, 1, -1),
       [](Operands x) { return columns(x, 1, 1, std::max<int64_t>(cols(x) - 2, 0)); }},
      {"strided_slice",
       sizes,
       {small},
       op("strided_slice", 1, -1, std::numeric_limits<int64_t>::min(), -3),
       [](Operands x) { return columns(x, cols(x) - 1, -3, (cols(x) + 2) / 3); }},
      {"split",
       sizes,
       {small},
       [](In x) { return *call_all("split", x[0], Ints{1, -1}, 1)[1]; },
       [](Operands x) { return columns(x, 1, 1, cols(x) - 1); },
       {},
       1},
      {"split_with_num",
       sizes,
       {small, small},
       [](In x) { return *call_all("split_with_num", call("concat", x, 1), 2, 1)[1]; },
       each([](double, double b) { return b; })},
      {"concat",
       sizes,
       {small, small},
       [](In x) { return call("concat", x); },
       [](Operands x) { return Values{{2 * rows(x), cols(x)}, concatenated(x[0].data, x[1].data)}; }},
      {"stack",
       sizes,
       {small, small},
       [](In x) { return call("stack", x, -1); },
       [](Operands x) {
         const auto element = [&](int64_t i, int64_t k) { return x[k].data[i]; };
         return with_shape(matrix(rows(x) * cols(x), 2, element), {rows(x), cols(x), 2});
       }},
      {"gather",
       sizes,
       {small},
       op("gather", Ints{0, -1}, 1),
       [](Operands x) { return columns(x, 0, cols(x) - 1, 2); },
       {},
       1},
      {"shape",
       {f32},
       {small},
       op("shape"),
       [](Operands x) { return Values{{2}, Line(x[0].shape.begin(), x[0].shape.end())}; }},
      {"full_like", numbers, {small}, op("full_like", 7), each([](double) { return 7.0; })},
      {"full",
       {f32},
       {small},
       [](In x) { return call("full", call("shape", x[0]), x[0].dim(1)); },
       [](Operands x) { return Values{x[0].shape, Line(x[0].data.size(), cols(x))}; }},
      {"arange",
       {f32},
       {small},
       [](In x) { return call("arange", call("gather", call("shape", x[0]), 1), 0, -2); },
       [](Operands x) {
         const int64_t count = (cols(x) + 1) / 2;
         return with_shape(matrix(1, count, [&](int64_t, int64_t j) { return cols(x) - 2 * j; }), {count});
       }},
  };
  const Cases others = {
      {"numel", {f32}, {small}, op("numel"), scalar([](Operands x) -> double { return x[0].data.size(); })},
      {"unbind",
       sizes,
       {small, small},
       [](In x) { return *call_all("unbind", call("stack", x, 1), -2)[1]; },
       each([](double, double b) { return b; })},
      {"unstack",
       sizes,
       {small, small},
       [](In x) { return *call_all("unstack", call("stack", x), 0, 2)[0]; },
       each([](double a, double) { return a; })},
      {"meshgrid",
       sizes,
       {small_vector, small_vector},
       [](In x) { return call("meshgrid", x); },
       [](Operands x) { return matrix(rows(x), rows(x), [&](int64_t i, int64_t) { return x[0].data[i]; }); }},
      {"meshgrid_second",
       sizes,
       {small_vector, small_vector},
       [](In x) { return *call_all("meshgrid", x)[1]; },
       [](Operands x) { return matrix(rows(x), rows(x), [&](int64_t, int64_t j) { return x[1].data[j]; }); }},
      {"eye",
       wide_numbers,
       {small},
       [](In x) { return call("eye", call("gather", call("shape", x[0]), 0), x[0].dim(1), x[0].dtype()); },
       [](Operands x) { return unit_diagonal(rows(x), cols(x), 0); }},
      {"diag", wide_numbers, {small}, op("diag", 2), diagonal(2)},
      {"diag_below", wide_numbers, {small}, op("diag", -1), diagonal(-1)},
      {"diag_of_vector", wide_numbers, {small_vector}, op("diag", 2, 7), on_diagonal(2, 7)},
      {"diag_of_vector_below", wide_numbers, {small_vector}, op("diag", -1), on_diagonal(-1, 0)},
  };
  return concatenated(core, compiled_in_one_dtype(others));
}

}  // namespace primfuse::table
