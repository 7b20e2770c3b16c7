#include "tests/decomp/case_table.h"

namespace primfuse::table {
namespace {

constexpr RuleCase::Input chance{0.01, 0.99};

double softplus(double x) { return std::log1p(std::exp(x)); }
double logit_loss(double x, double label) { return label * softplus(-x) + (1 - label) * softplus(x); }
double divergence(double x, double label) { return label > 0 ? label * (std::log(label) - x) : 0; }
double total_divergence(Operands x) { return total(each(divergence)(x).data); }

/// Over the labels that are not 2.
Values normalized_logit_loss(Operands x) {
  const auto counts = [](double label) { return std::floor(label) != 2; };
  const double count = std::ranges::count_if(x[1].data, counts);
  return matrix(rows(x), cols(x), [&](int64_t i, int64_t j) {
    return counts(at(x[1], i, j)) ? logit_loss(at(x[0], i, j), std::floor(at(x[1], i, j))) / count : 0;
  });
}

}  // namespace

Cases loss_cases() {
  return compiled_in_one_dtype({
      {"bce_loss",
       reals,
       {chance, chance},
       op("bce_loss"),
       each([](double p, double l) { return -l * std::log(p) - (1 - l) * std::log1p(-p); }),
       {8}},
      {"log_loss",
       reals,
       {chance, chance},
       op("log_loss", 0.125),
       each([](double p, double l) { return -l * std::log(p + 0.125) - (1 - l) * std::log(1.125 - p); }),
       {8, 1}},
      {"huber_loss",
       reals,
       {small, small},
       op("huber_loss", 3),
       each([](double a, double b) {
         return std::abs(b - a) <= 3 ? (b - a) * (b - a) / 2 : 3 * std::abs(b - a) - 4.5;
       }),
       {4}},
      {"huber_loss_residual",
       reals,
       {small, small},
       result_of(1, "huber_loss", 3),
       each([](double a, double b) { return b - a; }),
       {1}},
      {"kldiv_loss",
       reals,
       {{-9, -5}, chance},
       op("kldiv_loss"),
       scalar([](Operands x) { return total_divergence(x) / static_cast<double>(x[0].data.size()); }),
       {16}},
      {"kldiv_loss_sum", reals, {{-9, -5}, chance}, op("kldiv_loss", "sum"), scalar(total_divergence), {16}},
      {"kldiv_loss_batchmean",
       reals,
       {{-9, -5}, chance},
       op("kldiv_loss", "batchmean"),
       scalar([](Operands x) { return total_divergence(x) / static_cast<double>(rows(x)); }),
       {16}},
      {"kldiv_loss_none", reals, {small, {-1, 1}}, op("kldiv_loss", "none"), each(divergence), {8, 1}},
      {"kldiv_loss_log_target",
       reals,
       {small, {-9, 0}},
       op("kldiv_loss", "none", true),
       each([](double x, double l) { return std::exp(l) * (l - x); }),
       {8}},
      {"sigmoid_cross_entropy_with_logits",
       reals,
       {{-30, 30}, chance},
       op("sigmoid_cross_entropy_with_logits"),
       each(logit_loss),
       {8}},
      {"sigmoid_cross_entropy_weighted",
       reals,
       {small, chance, {0.5, 2, true}},
       op("sigmoid_cross_entropy_with_logits"),
       each([](double x, double l, double w) { return (1 - l) * x + w * softplus(-x); }),
       {8, 9}},
      {"sigmoid_cross_entropy_normalized",
       reals,
       {small, {0, 2.9}},
       [](In x) {
         return call("sigmoid_cross_entropy_with_logits", x[0], call("floor", x[1]), std::nullopt, true, 2);
       },
       normalized_logit_loss,
       {8}},
  });
}

}  // namespace primfuse::table
