// Random numbers of the usual distributions.

#include <numbers>

#include "decomp/elementwise.h"
#include "decomp/families.h"
#include "decomp/layers.h"
#include "decomp/layers/random.h"
#include "decomp/operands.h"
#include "decomp/reductions.h"
#include "decomp/shapes.h"
#include "ir/prim.h"

namespace primfuse {
namespace {

WordPair fresh_words(Graph& graph, const Shape& shape) { return random_words(shape, prim::draw(graph), 0); }

Tensor in_one_word(const WordPair& words) {
  return (cast(words[0], DType::u64) << 32) | cast(words[1], DType::u64);
}

/// In [0, 1), with as many bits as f32 or f64 holds.
Tensor fraction_of(const WordPair& words, DType dtype) {
  if (!is_real(dtype)) fail("needs a real dtype, got {}", dtype);
  if (dtype == DType::f64) return cast(cast(in_one_word(words) >> 11, DType::i64), dtype) * 0x1p-53;
  return cast(cast(words[0] >> 8, DType::i32), DType::f32) * 0x1p-24;
}

/// From `low` up to `high`, which is left out.
Tensor randint(Graph& graph, const Shape& shape, int64_t low, int64_t high, DType dtype) {
  if (low >= high) fail("needs low below high, got {} and {}", low, high);
  const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  return cast(cast(truncated_mod(in_one_word(fresh_words(graph, shape)), count), DType::i64) + low, dtype);
}

/// 1 with the chance x, and otherwise 0.
Tensor bernoulli(Tensor x) {
  return cast(fraction_of(fresh_words(x.graph(), x.shape()), x.dtype()) < widened(x), x.dtype());
}

/// Positions along the last axis, with chances in proportion to the elements of x.
Tensor multinomial(Tensor x, const Dim& count, bool replacement) {
  const Tensor weights = widened(require_real(x));
  if (!replacement) {  // The winners of a race of exponential clocks.
    const Tensor times = -log1p(-uniform(x.graph(), x.shape(), 0, 1, weights.dtype()));
    return std::get<1>(topk(where(weights > 0, weights / times, -1), count));
  }
  const Tensor totals = cumsum(cast(weights, DType::f64), -1);
  const Shape shape = concatenated(subshape(x.shape(), 0, std::max(x.rank() - 1, 0)), {count});
  const Tensor points = uniform(x.graph(), shape, 0, 1, DType::f64) * max(totals, {-1}, keep_dims);
  return sum(cast(unsqueeze(totals, {-2}) <= unsqueeze(points, {-1}), DType::i64), {-1});
}

}  // namespace

Tensor uniform(Graph& graph, const Shape& shape, const TensorLike& low, const TensorLike& high, DType dtype) {
  const Tensor fraction = fraction_of(fresh_words(graph, shape), dtype);
  const auto end = [&](const TensorLike& value) {
    return full(graph, {}, as_lone_value(value), fraction.dtype());
  };
  const Tensor start = end(low);
  return cast(start + fraction * (end(high) - start), dtype);
}

// Box and Muller's transform. One word gives the radius, and the other the angle.
Tensor gaussian(Graph& graph, const Shape& shape, double mean, double deviation, DType dtype) {
  if (!is_real(dtype)) fail("needs a real dtype, got {}", dtype);
  const WordPair words = fresh_words(graph, shape);
  const auto above_zero = [&](Tensor word) {
    return (cast(cast(word >> 1, DType::i32), compute_type(dtype)) + 0.5) * 0x1p-31;
  };
  const Tensor radius = sqrt(-2 * log(above_zero(words[0])));
  return cast(radius * cos(above_zero(words[1]) * (2 * std::numbers::pi)) * deviation + mean, dtype);
}

void add_random_rules(Rules& rules) {
  rules.add("uniform", uniform, "shape", arg("min") = 0.0, arg("max") = 1.0, arg("dtype") = DType::f32);
  rules.add("gaussian", gaussian, "shape", arg("mean") = 0.0, arg("std") = 1.0, arg("dtype") = DType::f32);
  rules.add("randint", randint, "shape", "low", "high", arg("dtype") = DType::i64);
  rules.add("bernoulli", bernoulli, "x");
  rules.add("multinomial", multinomial, "x", arg("num_samples") = 1, arg("replacement") = false);
}

}  // namespace primfuse
