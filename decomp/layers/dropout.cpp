#include <algorithm>
#include <cmath>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/layers.h"
#include "decomp/layers/random.h"
#include "ir/regions.h"

namespace primfuse {
namespace {

void check(Tensor x, const Dropout& dropout) {
  require_real(x);
  if (std::isnan(dropout.p) || dropout.p < 0 || dropout.p > 1) {
    fail("p must be between 0 and 1, got {}", dropout.p);
  }
}

Tensor scaled(Tensor x, double factor) {
  return in_f32(x, [&](Tensor wide) { return wide * factor; });
}

std::tuple<Tensor, Tensor> dropout_rule(Tensor x, std::optional<Tensor> seed_tensor, double p, bool is_test,
                                        const std::string& mode, int64_t seed, bool /*fix_seed*/,
                                        std::optional<int64_t> stream) {
  // Paddle's Python says "downscale" where its saved programs say "downgrade".
  const bool downscales = mode == "downgrade_in_infer" || mode == "downscale_in_infer";
  if (!downscales && mode != "upscale_in_train") {
    fail(R"(mode must be "upscale_in_train" or "downgrade_in_infer", got {})", quoted_text(mode));
  }
  if (stream && !std::in_range<uint32_t>(*stream)) fail("stream must be a value of u32, got {}", *stream);
  const Dropout dropout{p, downscales ? DropoutScaling::at_inference : DropoutScaling::in_training};
  if (is_test) return dropout_at_inference(x, dropout);
  const Tensor key = seed_tensor ? *seed_tensor : full(x.graph(), {}, seed, DType::i64);
  return dropout_in_training(x, dropout, key, stream.value_or(0));
}

/// FNV-1a over the names of the ops so far. A count of dropouts would not tell calls apart, since those in
/// a rule's body are made later, in the graph that decomposition builds.
uint32_t hash_of_ops(const Graph& graph, uint32_t hash = 2166136261U) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const Graph* region : regions_of(graph[id].op)) hash = hash_of_ops(*region, hash);
    // Where an input or a constant stands depends on how the model was written down.
    if (graph[id].operands.empty()) continue;
    for (const char letter : name_of(graph[id].op)) hash = (hash ^ static_cast<uint8_t>(letter)) * 16777619U;
  }
  return hash;
}

/// Gives a call in training a stream of its own, unless it names one or fixes its seed.
void choose_stream(Graph& graph, std::span<Arg> arguments) {
  const auto named = [&](std::string_view name) { return std::ranges::find(arguments, name, &Arg::name); };
  const auto flag = [&](std::string_view name) { return glue::unpack<bool>(graph, *named(name)); };
  ArgValue& stream = named("stream")->value;
  if (stream.as<ArgValue::None>() && !flag("is_test") && !flag("fix_seed")) {
    stream = int64_t{hash_of_ops(graph)};
  }
}

}  // namespace

std::tuple<Tensor, Tensor> dropout_in_training(Tensor x, const Dropout& dropout, Tensor seed,
                                               uint32_t stream) {
  check(x, dropout);
  const Tensor bits = random_words(x.shape(), seed, stream)[0];
  const double least_kept = std::ceil(dropout.p * 0x1p32);
  if (least_kept == 0x1p32) return {full_like(x, 0), full(x.graph(), x.shape(), 0, DType::u8)};
  const Tensor mask = least_kept == 0 ? full(x.graph(), x.shape(), 1, DType::u8)
                                      : cast(greater_equal(bits, least_kept), DType::u8);
  const Tensor kept = dropout.scaling == DropoutScaling::in_training ? scaled(x, 1 / (1 - dropout.p)) : x;
  // Going through the mask lets one kernel store both results.
  return {where(equal(mask, 0), 0, kept), mask};
}

std::tuple<Tensor, Tensor> dropout_at_inference(Tensor x, const Dropout& dropout) {
  check(x, dropout);
  return {dropout.scaling == DropoutScaling::at_inference ? scaled(x, 1 - dropout.p) : x,
          full(x.graph(), x.shape(), 1, DType::u8)};
}

void add_dropout_rules(Rules& rules) {
  Rule rule =
      make_rule("dropout", dropout_rule, "x", "seed_tensor", arg("p") = 0.5, arg("is_test") = false,
                arg("mode") = "downgrade_in_infer", arg("seed") = 0, arg("fix_seed") = false, "stream");
  rule.settle = choose_stream;
  rules.add(std::move(rule));
}

}  // namespace primfuse
