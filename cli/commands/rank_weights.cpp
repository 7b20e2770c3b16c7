#include "cli/commands/rank_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "aot/run/executable.h"
#include "decomp/decompose.h"
#include "passes/quantize/quantize.h"

namespace primfuse {
namespace {

/// The largest ratio of norms over the outputs. Elements that are not finite only have to be the same.
double relative_error(const std::vector<Array>& outputs, const std::vector<Array>& references) {
  double worst = 0;
  for (size_t output = 0; output < outputs.size(); ++output) {
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < outputs[output].size(); ++i) {
      const double got = outputs[output].at(i).as_real(), wanted = references[output].at(i).as_real();
      if (std::isfinite(got) && std::isfinite(wanted)) {
        errors += (got - wanted) * (got - wanted);
        squares += wanted * wanted;
      } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
        return std::numeric_limits<double>::infinity();
      }
    }
    if (errors > 0) worst = std::max(worst, std::sqrt(errors / squares));
  }
  return worst;
}

/// The weights are the same for every target, so they are measured here, whatever the target is.
Executable on_this_machine(const Graph& graph, const CompileOptions& given) {
  CompileOptions options{.name = given.name, .target = Target::host, .progress = given.progress};
  if (given.runner.empty()) options.cc = given.cc;
  return Executable(compile(graph, options), options.cc);
}

}  // namespace

std::string rank_weights(const Program& program, const std::vector<Array>& inputs,
                         const CompileOptions& options) {
  const Quantized model = quantize_with_switches(decompose(program.graph, program.rules), options.quantize,
                                                 describe(options.target));
  const std::vector<NarrowedWeight>& weights = model.weights;
  if (weights.empty()) return fmt::format("--quantize {} narrows no weight\n", *options.quantize.format);
  const Executable library = on_this_machine(model.graph, options);
  const auto with_narrow = [&](int64_t first, int64_t last) {
    Array switches(DType::boolean, {std::ssize(weights)});
    for (int64_t i = first; i < last; ++i) switches.set(i, Scalar::integer(1));
    return library.run(concatenated({switches}, inputs));
  };
  const std::vector<Array> wide = with_narrow(0, 0);

  std::vector<std::pair<double, const NarrowedWeight*>> ranking;
  int64_t saved = 0;
  size_t width = std::string_view("weight").size();
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    ranking.emplace_back(relative_error(with_narrow(i, i + 1), wide), &weights[i]);
    saved += weights[i].saved_bytes;
    width = std::max(width, weights[i].name.size());
  }
  std::ranges::stable_sort(ranking, std::greater(), [](const auto& entry) { return entry.first; });

  std::string table = fmt::format("   error  bytes saved  as    {:{}}  read by\n", "weight", width);
  for (const auto& [error, weight] : ranking) {
    table += fmt::format("{:8.2e}  {:11}  {:4}  {:{}}  {}\n", error, weight->saved_bytes, weight->format,
                         weight->name, width, weight->reader);
  }
  return table + fmt::format("{:8.2e}  {:11}  all together\n",
                             relative_error(with_narrow(0, std::ssize(weights)), wide), saved);
}

}  // namespace primfuse
