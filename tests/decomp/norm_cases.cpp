#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

constexpr RuleCase::Input spread{0.5, 2, true};
constexpr RuleCase::Tolerance normal{32, 4};

double inverse_deviation(const Line& v) { return 1 / std::sqrt(variance(v) + 1e-5); }
double standard_score(double x, const Line& among) { return (x - average(among)) * inverse_deviation(among); }

/// Runs a rule on the matrix as one sample whose channels are its columns, with the given layout, and gives
/// result 0 as a matrix again.
template <typename... Rest>
Tensor on_columns(bool channels_last, int slot, const char* rule, Tensor x, const Rest&... rest) {
  const auto laid_out = [&](Tensor m) { return channels_last ? m : call("transpose", m, Ints{1, 0}); };
  const Tensor y = *call_all(rule, call("unsqueeze", laid_out(x), 0), rest...)[slot];
  return slot == 0 ? laid_out(call("squeeze", y, 0)) : y;
}

/// A vector with one element for each column, from that column and the same element of the operand `other`.
RuleCase::Reference per_column(int other, double (*f)(const Line&, double)) {
  return [=](Operands x) {
    return with_shape(
        matrix(1, cols(x), [&](int64_t, int64_t j) { return f(column(x[0], j), at(x[other], 0, j)); }),
        {cols(x)});
  };
}

/// The last two operands are a scale and a bias.
Values standardized_columns(Operands x) {
  return matrix(rows(x), cols(x), [&](int64_t i, int64_t j) {
    return standard_score(at(x[0], i, j), column(x[0], j)) * x[x.size() - 2].data[j] + x.back().data[j];
  });
}

Values with_running_statistics(Operands x) {
  return matrix(rows(x), cols(x), [&](int64_t i, int64_t j) {
    return (at(x[0], i, j) - x[1].data[j]) / std::sqrt(x[2].data[j] + 1e-5) * x[3].data[j] + x[4].data[j];
  });
}

RuleCase batch_case(const char* name, bool is_test, bool channels_last, int slot,
                    RuleCase::Reference reference) {
  const auto build = [=](In x) {
    return on_columns(channels_last, slot, "batch_norm", x[0], x[1], x[2], x[3], x[4], is_test, 0.75,
                      arg("data_format") = channels_last ? "NHWC" : "NCHW");
  };
  return {name,  reals, {small, small_vector, spread, spread, small_vector}, build, std::move(reference),
          normal};
}

RuleCase instance_case(const char* name, int slot, RuleCase::Reference reference) {
  const auto build = [=](In x) { return on_columns(false, slot, "instance_norm", x[0], x[1], x[2]); };
  return {name, reals, {small, spread, small_vector}, build, std::move(reference), normal};
}

/// Each of two matrices is a group. The second has the scale and the bias of the first exchanged.
RuleCase group_case(const char* name, bool channels_last, int slot, RuleCase::Reference reference) {
  const auto build = [=](In x) {
    return on_columns(channels_last, slot, "group_norm", call("concat", Tensors{x[0], x[1]}, 1),
                      call("concat", Tensors{x[2], x[3]}), call("concat", Tensors{x[3], x[2]}), 1e-5, 2,
                      channels_last ? "NHWC" : "NCHW");
  };
  return {name, reals, {small, {-4, 40}, spread, spread}, build, std::move(reference), normal};
}

Values standardized_groups(Operands x) {
  return matrix(rows(x), 2 * cols(x), [&](int64_t i, int64_t channel) {
    const int64_t group = channel / cols(x);
    const int64_t j = channel % cols(x);
    return standard_score(at(x[group], i, j), x[group].data) * x[2 + group].data[j] + x[3 - group].data[j];
  });
}

RuleCase::Reference per_group(double (*f)(const Line&)) {
  return [f](Operands x) { return Values{{1, 2}, {f(x[0].data), f(x[1].data)}}; };
}

}  // namespace

Cases norm_cases() {
  const RuleCase::Reference means = per_column(1, [](const Line& v, double) { return average(v); });
  const RuleCase::Reference inverse_deviations =
      per_column(1, [](const Line& v, double) { return inverse_deviation(v); });
  return compiled_in_one_dtype({
      batch_case("batch_norm", true, false, 0, with_running_statistics),
      batch_case("batch_norm_nhwc", true, true, 0, with_running_statistics),
      batch_case("batch_norm_training", false, false, 0, standardized_columns),
      batch_case("batch_norm_training_nhwc", false, true, 0, standardized_columns),
      batch_case("batch_norm_mean_out", false, false, 1,
                 per_column(1, [](const Line& v, double old) { return 0.75 * old + 0.25 * average(v); })),
      batch_case("batch_norm_variance_out", false, true, 2,
                 per_column(2, [](const Line& v, double old) { return 0.75 * old + 0.25 * variance(v); })),
      batch_case("batch_norm_saved_mean", false, true, 3, means),
      batch_case("batch_norm_saved_variance", false, false, 4, inverse_deviations),
      instance_case("instance_norm", 0, standardized_columns),
      instance_case("instance_norm_saved_mean", 1, means),
      instance_case("instance_norm_saved_variance", 2, inverse_deviations),
      group_case("group_norm", false, 0, standardized_groups),
      group_case("group_norm_nhwc", true, 0, standardized_groups),
      group_case("group_norm_mean", true, 1, per_group(average)),
      group_case("group_norm_variance", false, 2, per_group(variance)),
  });
}

}  // namespace primfuse::table
