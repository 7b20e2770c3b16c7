#include "decomp/shapes.h"
#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

Values times_transposed(Operands x) {
  return matrix(rows(x), rows(x), [&](int64_t i, int64_t j) {
    const Line left = row(x[0], i);
    return static_cast<double>(std::inner_product(left.begin(), left.end(), row(x[1], j).begin(), 0.0L));
  });
}

Tensor transposed(Tensor x) { return call("transpose", x, Ints{1, 0}); }
Tensor batch_of_one(Tensor x) { return call("unsqueeze", x, 0); }
/// A column, which broadcasts to the product.
Tensor addend(Tensor x) { return call("max", x, 1, true); }

/// 0.5 * addend + 2 * product
Values blended(Operands x) {
  const Values product = times_transposed(x);
  return matrix(rows(x), rows(x), [&](int64_t i, int64_t j) {
    return 0.5 * std::ranges::max(row(x[0], i)) + 2 * at(product, i, j);
  });
}

}  // namespace

Cases product_cases() {
  const Cases core = {
      {"matmul", wide_numbers, {near_one, near_one}, op("matmul", false, true), times_transposed, {32}},
  };
  const Cases others = {
      {"bmm",
       reals,
       {near_one, near_one},
       [](In x) { return call("bmm", batch_of_one(x[0]), batch_of_one(transposed(x[1]))); },
       [](Operands x) { return with_shape(times_transposed(x), {1, rows(x), rows(x)}); },
       {32}},
      {"addmm",
       reals,
       {near_one, near_one},
       [](In x) { return call("addmm", addend(x[0]), x[0], transposed(x[1]), 0.5, 2); },
       blended,
       {32},
       1},
      // Row i is multiplied by the matrix rows - 1 - i, which is one column.
      {"grouped_matmul",
       reals,
       {near_one, near_one},
       [](In x) {
         const Tensor backwards = arange(x[0].graph(), x[0].dim(0) - 1, -1, -1);
         return call("grouped_matmul", x[0], call("unsqueeze", x[1], 2), call("unsqueeze", backwards, 1));
       },
       [](Operands x) {
         const Values all = times_transposed(x);
         const auto chosen = [&](int64_t i, int64_t) { return at(all, i, rows(x) - 1 - i); };
         return with_shape(matrix(rows(x), 1, chosen), {rows(x), 1, 1});
       },
       {32},
       1},
      {"causal_conv",
       reals,
       {near_one},
       [](In x) {
         const Tensor taps =
             call("expand", arange(x[0].graph(), 1, 3, 1, x[0].dtype()), Shape{x[0].dim(0), 1, 2});
         return call("causal_conv", batch_of_one(x[0]), taps, arg("dilation") = 3);
       },
       [](Operands x) {
         const auto mixed = [&](int64_t i, int64_t j) {
           return (j < 3 ? 0 : at(x[0], i, j - 3)) + 2 * at(x[0], i, j);
         };
         return with_shape(matrix(rows(x), cols(x), mixed), {1, rows(x), cols(x)});
       },
       {2}},
      {"baddbmm",
       reals,
       {near_one, near_one},
       [](In x) {
         return call("baddbmm", addend(x[0]), batch_of_one(x[0]), batch_of_one(transposed(x[1])), 0.5, 2);
       },
       [](Operands x) { return with_shape(blended(x), {1, rows(x), rows(x)}); },
       {32},
       1},
  };
  return concatenated(core, compiled_in_one_dtype(others));
}

}  // namespace primfuse::table
