#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

double largest(const Line& v) { return v.empty() ? -inf : std::ranges::max(v); }
double sum_of_exp(const Line& v) {
  return total(mapped(v, [](double x) { return std::exp(x); }));
}

Line softmax_row(const Line& v, Operands) {
  return mapped(v, [sum = sum_of_exp(v)](double x) { return std::exp(x) / sum; });
}

Line log_softmax_row(const Line& v, Operands) {
  return mapped(v, [sum = sum_of_exp(v)](double x) { return x - std::log(sum); });
}

/// Applies whichever of a scale and a bias follow the first operand.
Line affine(Line v, Operands x) {
  for (size_t j = 0; j < v.size(); ++j)
    v[j] = v[j] * (x.size() > 1 ? x[1].data[j] : 1) + (x.size() > 2 ? x[2].data[j] : 0);
  return v;
}

Line layer_norm_row(const Line& v, Operands x) {
  return affine(mapped(v, [mu = average(v),
                           sigma = std::sqrt(variance(v) + 1e-5)](double e) { return (e - mu) / sigma; }),
                x);
}

Line rms_norm_row(const Line& v, Operands x) {
  const double root = std::sqrt(average(mapped(v, [](double e) { return e * e; })) + 1e-5);
  return affine(mapped(v, [&](double e) { return e / root; }), x);
}

double sum_of_powers(const Line& v, double p) {
  return total(mapped(v, [p](double x) { return std::pow(std::abs(x), p); }));
}

}  // namespace

Cases row_cases() {
  const Cases core = {
      {"sum", wide_numbers, {{0, 9}}, op("sum", 1), of_rows(total), {16}},
      {"prod",
       reals,
       {{0.97, 1.03}},
       op("prod", 0, true),
       of_columns([](const Line& v) { return std::accumulate(v.begin(), v.end(), 1.0, std::multiplies()); }),
       {16}},
      {"max", reals, {small}, op("max", -1), of_rows(largest)},
      {"min",
       all_dtypes,
       {small},
       op("min", 0, true),
       of_columns([](const Line& v) { return std::ranges::min(v); }),
       {},
       1},
      {"mean", reals, {{1, 3000}}, op("mean", 1), of_rows(average), {16}},
      {"mean_of_columns", reals, {small}, op("mean", 0, true), of_columns(average), {16, 1}},
      {"mean_of_integers", integers, {{-100, 100}}, op("mean", 1), of_rows(average), {}, 1},
      {"mean_of_all",
       reals,
       {positive},
       op("mean"),
       [](Operands x) { return Values{{}, {average(x[0].data)}}; },
       {16}},
      {"logsumexp",
       reals,
       {small},
       op("logsumexp", 1),
       of_rows([](const Line& v) { return std::log(sum_of_exp(v)); }),
       {16, 1}},
      {"argmax",
       all_dtypes,
       {small},
       op("argmax", -1),
       of_rows([](const Line& v) -> double { return std::ranges::max_element(v) - v.begin(); }),
       {},
       1},
      {"argmin",
       all_dtypes,
       {small},
       op("argmin", 0, true),
       of_columns([](const Line& v) -> double { return std::ranges::min_element(v) - v.begin(); }),
       {},
       1},
      {"softmax", reals, {small}, op("softmax"), each_row(softmax_row), {32}},
      {"softmax_of_columns",
       reals,
       {small},
       op("softmax", 0),
       [](Operands x) {
         return matrix(rows(x), cols(x),
                       [&](int64_t i, int64_t j) { return softmax_row(column(x[0], j), x)[i]; });
       },
       {32}},
      {"log_softmax", reals, {small}, op("log_softmax"), each_row(log_softmax_row), {16, 1}},
      {"layer_norm",
       reals,
       {small, {0.5, 2, true}, small_vector},
       op("layer_norm"),
       each_row(layer_norm_row),
       {32, 1}},
      {"layer_norm_bare", reals, {{-3000, 3000}}, op("layer_norm"), each_row(layer_norm_row), {32, 1}},
      {"layer_norm_mean",
       reals,
       {positive},
       [](In x) { return *call_all("layer_norm", x[0])[1]; },
       of_rows(average),
       {16}},
      {"layer_norm_variance",
       reals,
       {small},
       [](In x) { return *call_all("layer_norm", x[0])[2]; },
       of_rows(variance),
       {16, 1}},
      {"rms_norm", reals, {{-3000, 3000}, small_vector}, op("rms_norm"), each_row(rms_norm_row), {16}},
  };
  const Cases others = {
      {"mean_all",
       reals,
       {positive},
       op("mean_all"),
       scalar([](Operands x) { return average(x[0].data); }),
       {16}},
      {"any", all_dtypes, {{-0.7, 0.7}}, op("any", 1), of_rows([](const Line& v) -> double {
         return sum_of_powers(v, 1) > 0;
       })},
      {"p_norm",
       reals,
       {small},
       op("p_norm"),
       of_rows([](const Line& v) { return std::sqrt(sum_of_powers(v, 2)); }),
       {16}},
      {"p_norm_0",
       reals,
       {{-2, 2}},
       [](In x) { return call("p_norm", call("floor", x[0]), 0); },
       of_rows([](const Line& v) -> double {
         return std::ranges::count_if(v, [](double x) { return x < 0 || x >= 1; });
       })},
      {"p_norm_1",
       reals,
       {small},
       op("p_norm", 1, 0, arg("keepdim") = true),
       of_columns([](const Line& v) { return sum_of_powers(v, 1); }),
       {16}},
      {"p_norm_3_of_all",
       reals,
       {small},
       op("p_norm", 3, arg("asvector") = true),
       scalar([](Operands x) { return std::cbrt(sum_of_powers(x[0].data, 3)); }),
       {16}},
      {"p_norm_inf", reals, {small}, op("p_norm", inf), of_rows([](const Line& v) {
         return std::max(largest(mapped(v, [](double x) { return std::abs(x); })), 0.0);
       })},
      {"p_norm_minus_inf", reals, {small}, op("p_norm", -inf), of_rows([](const Line& v) {
         return -largest(mapped(v, [](double x) { return -std::abs(x); }));
       })},
      {"squared_l2_norm",
       reals,
       {small},
       op("squared_l2_norm"),
       [](Operands x) { return Values{{1}, {sum_of_powers(x[0].data, 2)}}; },
       {16}},
  };
  return concatenated(core, compiled_in_one_dtype(others));
}

}  // namespace primfuse::table
